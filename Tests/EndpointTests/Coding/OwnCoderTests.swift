import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct OwnCoderTests {
  struct Refusal: Error {}

  /// Doubles each 1, so that its work shows.
  struct Doubling: JSONBodyDecoder, JSONBodyEncoder {
    func decode<Value: Decodable>(_ type: Value.Type, from data: Data) throws -> Value {
      guard data.first == UInt8(ascii: "{") else { throw Refusal() }
      return try JSONDecoder().decode(type, from: data.text.replacing("1", with: "11").bytes)
    }

    func encode<Value: Encodable>(_ value: Value) throws -> Data {
      try JSONEncoder().encode(value).text.replacing("1", with: "11").bytes
    }
  }

  let server: ScriptedServer
  let api: EndpointClient

  init() throws {
    server = try ScriptedServer { request, peer in
      peer.respond(json: ["/events": "data: {\"id\":1}\n\n", "/bad": "[]"][request.target] ?? #"{"id":1}"#)
    }
    api = try EndpointClient(
      baseURL: "\(server.url)", transport: CurlTransport(), decoder: Doubling(), encoder: Doubling())
  }

  @Test func theDecoderReadsEveryKindOfAnswer() async throws {
    var plans = [try await api.get("a", as: Plan.self), try await api.load(CodableEndpoint<Plan>())]
    for try await plan in try await api.stream("a").jsonLines(of: Plan.self) { plans.append(plan) }
    for try await event in try await api.stream("events").serverSentEvents { plans.append(try event.json()) }
    for try await plan in api.pages("a", of: Plan.self) { plans.append(plan) }
    #expect(plans == Array(repeating: Plan(id: 11), count: 5))
  }

  @Test func theEncoderWritesEveryKindOfBody() async throws {
    try await api.post("a", json: Plan(id: 1))
    try await api.post("a", json: ["id": 1] as [String: Any])
    try await api.post("a", body: .json(Plan(id: 1)))
    try await api.load(Endpoint<Void>(method: .post, jsonParams: ["id": 1]))
    #expect(server.requests.map(\.body.text) == Array(repeating: #"{"id":11}"#, count: 4))
  }

  @Test func itsOwnErrorIsADecodingFailure() async throws {
    let error = await #expect(throws: Rejected.self) { try await api.get("bad", as: Plan.self) }
    #expect(error?.problem == .decoding)
    #expect(error?.underlyingError is Refusal)
    #expect(error?.description.hasSuffix("cannot decode Plan: the decoder threw Refusal") == true)
  }

  @Test func aDownloadNeedsNoDecoderForItsFormatter() async throws {
    let file = try Fixtures.newFolder() / "f"
    try await api.load(
      FileDownloadEndpoint(destination: file, dateFormatter: .iso8601Full, encoder: JSONEncoder()))
    #expect(file.contents?.text == #"{"id":1}"#)
  }

  @Test func aFormatterThatItWouldIgnoreIsRefused() async throws {
    let error = try await failure { try await api.load(CodableEndpoint<Plan>(dateFormatter: .iso8601Full)) }
    #expect(error.kind == .invalidRequest)
    #expect(server.requests.isEmpty)
  }
}
