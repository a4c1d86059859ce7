import Endpoint
import EndpointsTesting
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RecordingTests {
  static let noise = SeededRandom.bytes(300_000)
  let file: URL
  let server: ScriptedServer

  init() throws {
    file = try Fixtures.newFolder() / "recording.jsonl"
    let packed = try shell("gzip", input: "[1,2]".bytes)
    server = try ScriptedServer { request, peer in
      switch request.target.prefix(while: { $0 != "?" }) {
      case "/token": peer.respond(json: #"{"access_token":"hush-token","token_type":"Bearer"}"#)
      case "/packed": peer.respond(200, ["Content-Encoding": "gzip"], body: packed)
      case "/file": peer.respond(200, ["ETag": "\"1\""], body: Self.noise)
      case "/moved": peer.respond(302, ["Location": "/file?sig=hush-sig"])
      case "/echo": peer.respond(json: request.body.text)
      case "/pages":
        let page = Int(request.query("page") ?? "1") ?? 0
        peer.respond(
          200, page < 3 ? ["Link": "</pages?page=\(page + 1)&api_key=hush-key>; rel=next"] : [:],
          json: "[\(page)]")
      case "/watch", "/cut":
        peer.writeHead()
        peer.writeChunk("data: 1\n\n".bytes)
        if request.target == "/cut" { peer.close() } else { peer.hang() }
      case "/gone": peer.reset()
      default:
        let said =
          "\(request.headers["Authorization"] ?? "") \(request.headers["X-Key"] ?? "") \(request.query("secret") ?? "")"
        peer.respond(
          403, ["Set-Cookie": "id=hush; Path=/", "X-Auth-Token": "hush", "X-Own": "hush"],
          json: #"{"message":"no","said":"\#(said)","refreshToken":"hush","link":"/x?a=1&Signature=hush"}"#)
      }
    }
  }

  /// The same program runs against the server and against the recording.
  func run(at base: String, through transport: any HTTPTransport, secret: String) async throws -> [String] {
    let url = try #require(URL(string: base))
    let source = TokenSource.clientCredentials(
      tokenURL: url / "token", clientID: "me", clientSecret: secret + "-client")
    let api = try EndpointClient(
      baseURL: base, headers: ["X-Key": secret + "-header"],
      transport: transport.authorizing(origin: url, source: source))
    var results = ["\(try await api.get("packed") as [Int])"]
    results += try await concurrently(20) { try await api.post("echo", json: [$0]) as String }
    results.append("\(try await api.pages("pages", of: [Int].self).items.all())")
    for path in ["file", "moved"] as [RequestPath] {
      results.append(
        "\(try await api.download(path, to: Fixtures.newFolder() / "f").payload.contents == Self.noise)")
    }
    results += try await api.stream("watch").serverSentEvents.prefix(1).all().map(\.data)
    results.append("\(try await failure { try await api.stream("cut").lines.all() }.kind)")
    results.append("\(try await failure { try await api.post("gone") }.kind)")
    let refusal = try await failure(as: ResponseError<EndpointDefaultServerError>.self) {
      try await api.get("refused?secret=\(secret)-query&who=\("hush-name")")
    }
    return results + ["\(refusal.statusCode) \(refusal.serverReason ?? "")"]
  }

  @Test func aRealExchangeReplaysAlikeAndHoldsNoSecret() async throws {
    let real = try await run(
      at: "\(server.url)", through: CurlTransport().recording(to: file, secretNames: ["X-Own"]),
      secret: "hush")
    #expect(
      real == ["[1, 2]"] + (0..<20).map { "[\($0)]" } + [
        "[1, 2, 3]", "true", "true", "1", "interrupted", "notResponding", "403 no",
      ])
    server.stop()
    #expect(
      try await run(at: "https://elsewhere.test", through: TestTransporter(replaying: file), secret: "dummy")
        == real)
    let lines = try #require(file.contents).text.split(separator: "\n").filter { !$0.contains("base64") }
    #expect(lines.filter { $0.contains("hush") } == [])
  }

  @Test func aRequestThatWasNotRecordedShowsTheNearest() async throws {
    let recorded = try EndpointClient(
      baseURL: "\(server.url)", transport: CurlTransport().recording(to: file))
    for path in ["file", "pages?page=1"] as [RequestPath] { try await recorded.get(path) }
    let api = try EndpointClient(baseURL: "\(server.url)", transport: TestTransporter(replaying: file))
    for path in ["pages?page=2", "pages", "pages?page=1&more=1", "page?page=1"] as [RequestPath] {
      #expect(
        try await failure { try await api.get(path) }.description.contains(
          "The nearest is for GET \(server.url)/pages?page=REDACTED-"))
    }
  }

  @Test func anyBodyComesBack() async throws {
    var random = SeededRandom(seed: 13)
    let bodies = (0..<60).map {
      random.pick([random.awkwardText(0..<40).bytes, SeededRandom.bytes($0), Data()])
    }
    let live = try EndpointClient(
      baseURL: "https://a.test",
      transport: TestTransporter(replies: bodies.map { .response(body: $0) }).recording(to: file))
    for index in bodies.indices { try await live.get("x/a?n=\(index)") }
    let api = try EndpointClient(baseURL: "https://a.test", transport: TestTransporter(replaying: file))
    for index in bodies.indices.reversed() { #expect(try await api.get("x/a?n=\(index)") == bodies[index]) }
  }

  @Test(arguments: [false, true]) func version1Opens(wasEditedOnWindows: Bool) async throws {
    let stored = try #require((Fixtures.repository / "Tests/Fixtures/recording-v1.jsonl").contents).text
    try (wasEditedOnWindows ? "\u{FEFF}" + stored.replacing("\n", with: "\r\n") : stored).bytes.write(
      to: file)
    let api = try EndpointClient(baseURL: "https://a.test", transport: TestTransporter(replaying: file))
    let page: EndpointResponse<[Int]> = try await api.get("plans?token=any&page=2")
    #expect(page.payload == [1])
    #expect(page.trailers["X-Sum"] == "7")
    #expect(try await api.post("bytes", json: [7]) == Data([0xFF, 0]))
    #expect(try await failure { try await api.stream("cut").lines.all() }.kind == .interrupted)
    #expect(try await api.stream("watch").lines.prefix(1).all() == ["b"])
    #expect(try await failure { try await api.get("down") }.kind == .notResponding)
  }

  @Test(arguments: [
    ("", "not a recording"), (#"{"format":"endpoint-recording","version":2}"#, "version 2"),
    (#"{"format":"endpoint-recording","version":1}"# + "\n\n{\"method\":\"GET\"}", "line 3 of the recording"),
  ])
  func aBadFileIsNamed(text: String, cause: String) throws {
    try text.bytes.write(to: file)
    #expect(
      #expect(throws: TransportError.self) { try TestTransporter(replaying: file) }?.description.contains(
        cause) == true)
    #expect(throws: TransportError.self) { try CurlTransport().recording(to: file / "below") }
  }

  @Test func secretsOfAnyShapeGoAndOrdinaryValuesStay() async throws {
    let ordinary = #"{"id":12345678,"key":"Zm9vYmFy","max_tokens":5,"session":{"made":"2024-06-20"}}"#
    let replies: [ScriptedReply] = [
      .json(#"{"sid":"hush-later"}"#),
      .json(#"{"data":{"v":["hush"]},"pin":31313131,"secret":{"v":"hush"},"url":"/o?sig=hush\u0026part=2"}"#),
      .response(body: "<a><s:SessionToken>hush</s:SessionToken><b>c</b></a>".bytes), .json(ordinary),
      .response(
        headers: ["Content-Type": "a/b; charset=latin1"], body: #"{"password":"hush","n":""#.bytes + [0xE9]),
    ]
    func run(through transport: any HTTPTransport) async throws -> [String] {
      let api = try EndpointClient(
        baseURL: "https://a.test", headers: ["X-Account": "12345678", "X-Version": "2024-06-20"],
        transport: transport)
      var texts: [String] = []
      for index in replies.indices {
        texts.append(
          try await api.post(
            "\(index)", json: ["key": "Zm9vYmFy"],
            headers: index == 0 ? [:] : ["Authorization": "Bearer hush-later"]))
      }
      return texts
    }
    _ = try await run(
      through: TestTransporter(replies: replies).recording(to: file, secretNames: ["data", "pin"]))
    let expected = [
      #"{"sid":"REDACTED"}"#,
      #"{"data":{"v":["REDACTED-1"]},"pin":0,"secret":{"v":"REDACTED-1"},"url":"/o?sig=REDACTED\u0026part=2"}"#,
      "<a><s:SessionToken>REDACTED-1</s:SessionToken><b>c</b></a>", ordinary,
      #"{"password":"REDACTED-1","n":"é"#,
    ]
    #expect(try await run(through: TestTransporter(replaying: file)) == expected)
  }

  @Test func aSecretPathIsKeptOnlyAsItsShape() async throws {
    try await EndpointClient(
      baseURL: "\(server.url)",
      transport: CurlTransport(options: .init(hasSecretPath: true)).recording(to: file)
    ).get("file")
    let api = try EndpointClient(baseURL: "https://a.test", transport: TestTransporter(replaying: file))
    #expect(try await api.get("other") == Self.noise)
    #expect(try await failure { try await api.get("never/recorded") }.description.hasSuffix("/REDACTED"))
  }
}
