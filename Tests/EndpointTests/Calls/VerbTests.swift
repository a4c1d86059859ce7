import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct VerbTests {
  let server: ScriptedServer
  let api: EndpointClient

  init() throws {
    server = try ScriptedServer { request, peer in
      switch request.target {
      case "/text": peer.respond(200, ["Content-Type": "text/plain; charset=latin1"], body: Data([0xE9]))
      case "/mislabelled": peer.respond(200, ["Content-Type": "text/plain"], body: #"{"id":1}"#.bytes)
      case "/none": peer.respond(204)
      case "/missing": peer.respond(404, json: #"{"message":"no"}"#)
      default:
        request.method == "HEAD"
          ? peer.writeHead(200, ["ETag": "e"], length: 8)
          : peer.respond(201, ["ETag": "e"], json: #"{"id":1}"#)
      }
    }
    api = try EndpointClient(
      baseURL: "\(server.url)", headers: ["User-Agent": "invoicer/2", "X-Key": "k\n"],
      transport: CurlTransport())
  }

  @Test func eachVerbHasEachForm() async throws {
    let plan = Plan(id: 1)
    try await api.get("a")
    try await api.post("a", json: plan)
    try await api.put("a", body: .form(["k": "v"]))
    try await api.patch("a", json: ["k": 1])
    try await api.delete("a")
    try await api.head("a")
    #expect(
      server.requests.map { "\($0.method) \($0.body.text)" } == [
        "GET ", #"POST {"id":1}"#, "PUT k=v", #"PATCH {"k":1}"#, "DELETE ", "HEAD ",
      ])
    let plans: [Plan] = [
      try await api.get("a"), try await api.post("a"), try await api.put("a"), try await api.patch("a"),
      try await api.delete("a"),
    ]
    #expect(plans == Array(repeating: plan, count: 5))
    let responses: [EndpointResponse<Plan>] = [
      try await api.get("a"), try await api.post("a"), try await api.put("a"), try await api.patch("a"),
      try await api.delete("a"),
    ]
    #expect(
      responses.map { "\($0.payload.id) \($0.statusCode) \($0.headers["etag"] ?? "") \($0.body.count)" }
        == Array(repeating: "1 201 e 8", count: 5))
    #expect(
      server.requests.dropFirst(6).map(\.method) == [
        "GET", "POST", "PUT", "PATCH", "DELETE", "GET", "POST", "PUT", "PATCH", "DELETE",
      ])
    #expect(try await api.head("a").headers["Content-Length"] == "8")
    #expect(try await api.head("a") as Plan? == nil)
  }

  @Test func textBytesAndNothingAcceptAnyType() async throws {
    let text: String = try await api.get("text")
    let bytes: Data = try await api.get("text")
    let tried: String? = try? await api.get("text")
    let triedBytes: Data? = try? await api.post("text")
    let absent: String? = try await api.get("none")
    let empty: String = try await api.get("none")
    try await api.get("text")
    #expect([text, tried, absent, empty] == ["é", "é", nil, ""])
    #expect([bytes, triedBytes] == [Data([0xE9]), Data([0xE9])])
    #expect(
      try await failure(as: Rejected.self) { try await api.get("mislabelled") as Plan }.problem == .mediaType)
    #expect(try await failure(as: Rejected.self) { try await api.get("missing") }.serverReason == "no")
  }

  @MainActor @Test func callsRunSideBySide() async throws {
    let (api, name, plan) = (api, "n", Plan(id: 1))
    async let first: Plan = api.get("a/\(name)", query: ["q": name])
    async let second: String = api.post("text", json: plan)
    async let third: Void = api.head("a")
    #expect(try await (first, second, third).0 == plan)
  }

  @Test func anyMethodAndStatusCanBeAskedFor() async throws {
    let response: EndpointResponse<Data> = try await api.send(
      RequestMethod(rawValue: "PURGE"), "missing", statusCodes: [200, 404])
    #expect(response.statusCode == 404)
    #expect(server.requests[0].method == "PURGE")
    #expect(
      try await failure { try await api.post("a", json: 1, body: .form([:])) }.description.contains(
        "json and body"))
  }

  @Test func downloadsStreamsAndPagesTakePaths() async throws {
    struct Item: Decodable, EndpointPageable { let id: Int }
    let file = try Fixtures.newFolder() / "f"
    #expect(try await api.download("f/\("a/b")", to: file).payload.contents?.count == 8)
    #expect(
      try await api.stream("s/\("a/b")", method: .post, json: [1]).jsonLines(of: Plan.self).all() == [
        Plan(id: 1)
      ])
    #expect(try await api.pages("p/\("a/b")", of: Item.self).prefix(1).all().map(\.id) == [1])
    #expect(try await (api.get("one") as Item).id == 1)
    #expect(server.requests.map(\.target) == ["/f/a%2Fb", "/s/a%2Fb", "/p/a%2Fb?page=1&per_page=30", "/one"])
    #expect(server.requests.allSatisfy { $0.headers["X-Key"] == "k" })
  }

  @Test func theControllersCodersServeItsVerbs() async throws {
    struct Row: Codable, Equatable { let madeAt: Date }
    let echo = try ScriptedServer { request, peer in peer.respond(json: request.body.text) }
    let (decoder, encoder) = (JSONDecoder(), JSONEncoder())
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    decoder.dateDecodingStrategy = .rfc3339
    encoder.keyEncodingStrategy = .convertToSnakeCase
    encoder.dateEncodingStrategy = .rfc3339
    let row = Row(madeAt: Date(timeIntervalSince1970: 0))
    #expect(
      try await EndpointClient(baseURL: "\(echo.url)", decoder: decoder, encoder: encoder).post("", json: row)
        == row)
    #expect(echo.requests[0].body.text == #"{"made_at":"1970-01-01T00:00:00Z"}"#)
  }

  @Test func defaultHeadersGoOnlyToTheBasesOrigin() async throws {
    final class Subclass: Endpoint<Data> {}
    let other = try ScriptedServer.json("[]")
    try await api.get("a", headers: ["x-key": "own"])
    try await api.load(raw())
    try await api.load(Subclass())
    try await api.get(RequestPath(url: "\(server.url)/a"))
    #expect(server.requests.map { $0.headers["X-Key"] } == ["own", "k", "k", "k"])
    #expect(server.requests.allSatisfy { $0.headers["User-Agent"] == "invoicer/2" })
    try await api.get(RequestPath(url: "\(other.url)"))
    try await api.load(raw(at: other.url))
    let leading = try ScriptedServer { request, peer in
      peer.respond(
        request.target == "/r" ? 302 : 200, ["Location": "\(other.url)", "Link": "<\(other.url)>; rel=next"],
        json: "[1]")
    }
    let home = try EndpointClient(baseURL: "\(leading.url)", headers: ["X-Key": "k"])
    try await home.get("r")
    _ = try await home.pages("", of: [Int].self).all()
    #expect(other.requests.map { $0.headers["X-Key"] } == [nil, nil, nil, nil])
  }

  @Test func defaultHeadersReplaceOnlyWhatTheLibraryWouldChoose() async throws {
    let api = try EndpointClient(
      baseURL: "\(server.url)",
      headers: ["accept": "a/b+json", "Content-Type": "c/d+json", "Authorization": "Key k"])
    try await api.post("a", json: 1)
    try await api.post("a", body: .form(["a": "b"]))
    try await api.load(Endpoint<Data>(mimeTypes: ["application/*"], username: "u"))
    api.addAuthBearer(authToken: "t")
    try await api.load(Endpoint<Data>())
    let sent = server.requests.map { request in
      ["Accept", "Content-Type", "Authorization"].map { request.headers[$0] ?? "-" }.joined(separator: " ")
    }
    #expect(
      sent == [
        "a/b+json c/d+json Key k", "a/b+json application/x-www-form-urlencoded Key k",
        "application/* - Basic dTo=", "a/b+json - Bearer t",
      ])
  }

  @Test(arguments: ["", "billing.internal/v1", "htps://a", "https://a:b", "https://"])
  func aBadBaseIsRefusedAtOnce(base: String) {
    #expect(
      #expect(throws: TransportError.self) { try EndpointClient(baseURL: base) }?.description.contains(
        "baseURL") == true)
    #expect(throws: TransportError.self) {
      try EndpointClient(baseURL: "https://a", headers: ["A": "1\r\nB: 2"])
    }
  }

  @Test func asNamesTheResult() async throws {
    let plans = [
      try await api.get("a", as: Plan.self), try await api.post("a", json: 1, as: Plan.self),
      try await api.put("a", as: Plan.self), try await api.patch("a", query: ["k": 1], as: Plan.self),
      try await api.delete("a", as: Plan.self), try await api.send(.get, "a", as: Plan.self).payload,
    ]
    #expect(plans == Array(repeating: Plan(id: 1), count: 6))
    #expect(try await api.get("none", as: Plan?.self) == nil)
    #expect(try await api.get("a", as: EndpointResponse<Plan>.self).statusCode == 201)
  }

  @Test func anyMethodIsSentByItsName() async throws {
    try await api.send("MKCOL", "folder")
    let listing = try await api.send("PROPFIND", "folder", headers: ["Depth": "1"])
    #expect(listing.payload.text == #"{"id":1}"#)
    #expect(try await failure { try await api.send("NO GOOD", "folder") }.kind == .invalidRequest)
    #expect(server.requests.map(\.method) == ["MKCOL", "PROPFIND"])
  }

  @Test func textGoesOutAsUTF8() async throws {
    try await api.post("a", body: .text("é"), options: TransferOptions(timeouts: Timeouts(idle: .never)))
    #expect(server.requests.first?.body == Data([0xC3, 0xA9]))
    #expect(server.requests.first?.headers["Content-Type"] == "text/plain; charset=utf-8")
  }

  @Test func anyFailureHasTheServersReason() async throws {
    let error = await #expect(throws: (any Error).self) { try await api.get("missing") }
    #expect((error as? any ResponseFailure)?.serverReason == "no")
  }

  @Test func aResponseKnowsItsURL() async throws {
    let mover = try ScriptedServer { [url = server.url] _, peer in peer.respond(302, ["Location": "\(url)/b"])
    }
    let moved = RequestPath(url: "\(mover.url)/a")
    #expect(try await api.send(.get, "a", query: ["k": 1]).url.absoluteString == "\(server.url)/a?k=1")
    #expect(try await api.send(.get, moved).url.absoluteString == "\(server.url)/b")
    #expect(try await api.stream(moved).url.path == "/b")
    #expect(try await api.download(moved, to: Fixtures.newFolder() / "f").url.path == "/b")
  }

  @Test func aRelayStreamsAnyStatus() async throws {
    let body = SeededRandom.bytes(3 << 20)
    let upstream = try ScriptedServer { _, peer in peer.respond(502, body: body) }
    let relay = try EndpointClient(baseURL: "\(upstream.url)", transport: CurlTransport().retrying())
    let stream = try await relay.stream("x", statusCodes: 200..<600)
    #expect(stream.statusCode == 502)
    #expect(try await stream.reduce(Data(), +) == body)
    #expect(upstream.requests.count == 1)
  }
}
