import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct MixedJSONTests {
  let server: ScriptedServer
  let api: EndpointClient

  init() throws {
    server = try ScriptedServer.json(#"{"id":1}"#)
    api = try EndpointClient(baseURL: "\(server.url)", transport: CurlTransport())
  }

  var bodies: [String] { server.requests.map(\.body.text) }

  @Test func aChatRequestIsOneLiteral() async throws {
    let (name, seed): (String, Int?) = ("m", nil)
    try await api.post(
      "chat",
      json: [
        "model": name, "stream": true, "options": ["t": 0.5, "stop": ["\n", 7]], "seed": seed, "tools": nil,
        "messages": [["role": "user", "n": 1]], "plan": Plan(id: 2), "at": Date(timeIntervalSince1970: 0),
      ])
    #expect(
      bodies == [
        #"{"at":"1970-01-01T00:00:00Z","messages":[{"n":1,"role":"user"}],"model":"m","#
          + #""options":{"stop":["\n",7],"t":0.5},"plan":{"id":2},"seed":null,"stream":true,"tools":null}"#
      ])
  }

  @Test func everyCallTakesIt() async throws {
    let plans = [
      try await api.post("a", json: ["a": 1, "b": true], as: Plan.self),
      try await api.put("a", json: ["a": 1, "b": true], as: EndpointResponse<Plan>.self).payload,
      try await api.patch("a", json: ["a": 1, "b": true]),
      try await api.send(.post, "a", json: ["a": 1, "b": true]).payload,
    ]
    try await api.delete("a", json: ["a": 1, "b": true])
    try await api.send("REPORT", "a", json: ["a": 1, "b": true])
    try await api.post("a", body: .json(["a": 1, "b": true]))
    _ = try await api.stream("a", method: .post, json: ["a": 1, "b": true])
    #expect(plans == Array(repeating: Plan(id: 1), count: 4))
    #expect(bodies == Array(repeating: #"{"a":1,"b":true}"#, count: 8))
  }

  @Test func wholeNumbersStayExact() async throws {
    try await api.post("a", json: ["id": 9_007_199_254_740_993, "t": 0.5])
    try await api.post("a", json: ["id": UInt64.max, "zero": 0, "no": false])
    #expect(
      bodies == [#"{"id":9007199254740993,"t":0.5}"#, #"{"id":18446744073709551615,"no":false,"zero":0}"#])
  }

  @Test func aMixedArrayIsABody() async throws {
    try await api.patch("a", body: .json([["op": "replace", "path": "/n", "value": 3]]))
    #expect(bodies == [#"[{"op":"replace","path":"/n","value":3}]"#])
  }

  @Test func itGivesTheBytesOfATypedDictionary() async throws {
    struct Owner: Encodable { var firstName = "a/b" }
    let encoder = JSONEncoder()
    encoder.keyEncodingStrategy = .convertToSnakeCase
    let api = try EndpointClient(baseURL: "\(server.url)", transport: CurlTransport(), encoder: encoder)
    let typed = ["theOwner": [Owner()]]
    try await api.post("a", json: typed)
    try await api.post("a", json: typed as [String: Any])
    #expect(bodies == Array(repeating: #"{"theOwner":[{"first_name":"a\/b"}]}"#, count: 2))
  }

  @Test func aValueThatCannotBeSentIsNamed() async throws {
    struct Opaque {}
    let opaque = try await failure { try await api.post("a", json: ["a": 1, "b": ["c": Opaque()]]) }
    let infinite = try await failure { try await api.post("a", json: ["a": "x", "b": Double.infinity]) }
    #expect(opaque.description.hasSuffix("the type Opaque, which is not Encodable, at b.c"))
    #expect(infinite.description.hasSuffix("which JSON cannot hold, at b"))
    #expect(server.requests.isEmpty)
  }
}
