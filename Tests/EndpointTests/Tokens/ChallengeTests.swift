import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct ChallengeTests {
  let asked = Shared<[String]>()

  /// It wants the token `scope-N` for each folder, from the Nth on.
  func scopedServer(oldest: Shared<Int> = Shared(0)) throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      let scope = request.target.split(separator: "/")[0]
      let number =
        request.headers["Authorization"].flatMap { Int($0.trimmingPrefix("Bearer \(scope)-")) } ?? -1
      guard number < oldest.value else { return peer.respond() }
      let complaint = request.headers["Authorization"] == nil ? "" : ", error=invalid_token"
      peer.respond(
        401, ["WWW-Authenticate": "Negotiate, Bearer scope=\(scope), nonce=\(request.number)\(complaint)"])
    }
  }

  func answering(_ url: URL) -> Controller {
    Controller(
      defaultServerUrl: url,
      transport: CurlTransport().answeringChallenges(origin: url) { [asked] challenge in
        guard let scope = challenge["scope"] else { return nil }
        asked.append(scope)
        try await pause(0.05)
        return .bearer(AccessToken("\(scope)-\(asked.value.count)"))
      })
  }

  @Test func eachChallengeIsAnsweredOnceForAllAndThenUnasked() async throws {
    let server = try scopedServer()
    let api = answering(server.url)
    try await concurrently(40) { try await api.load(raw("\($0 % 2 == 0 ? "a" : "b")/\($0)", method: .post)) }
    #expect(asked.value.sorted() == ["a", "b"])
    let before = server.requests.count
    for path in ["a/x", "b/x", "a/y"] { try await api.load(raw(path, method: .post)) }
    #expect(server.requests.count == before + 3)
  }

  @Test func aRevokedAnswerIsReplacedOnceAndThereIsNoLoop() async throws {
    let oldest = Shared(0)
    let server = try scopedServer(oldest: oldest)
    let api = answering(server.url)
    try await api.load(raw("a/x"))
    oldest.value = 2
    try await concurrently(20) { _ in try await api.load(raw("a/x")) }
    #expect(asked.value.count == 2)
    oldest.value = .max
    let (before, recorder) = (server.requests.count, EventRecorder(api))
    let error = try await failure(as: Rejected.self) { try await api.load(raw("a/x")) }
    #expect(error.description.contains("refused too"))
    #expect(server.requests.count == before + 2)
    #expect(recorder.kinds == [.unauthorized])
  }

  @Test func anotherOriginNeitherAsksNorGetsAnAnswer() async throws {
    let other = try scopedServer()
    let home = try ScriptedServer { [url = other.url] request, peer in
      guard request.headers["Authorization"] != nil else {
        return peer.respond(401, ["WWW-Authenticate": "Bearer scope=home"])
      }
      peer.respond(302, ["Location": "\(url)/a/x"])
    }
    let api = answering(home.url)
    for url in [home.url, other.url] {
      #expect(
        try await failure(as: Rejected.self) { try await api.load(raw("a/x", at: url)) }.statusCode == 401)
    }
    #expect(asked.value == ["home"])
    #expect(other.requests.map { $0.headers["Authorization"] } == [nil, nil])
  }

  @Test func aHookThatFailsStopsOnlyTheRequestsThatNeedIt() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.target == "/health" ? 200 : 401, ["WWW-Authenticate": "Basic"])
    }
    let api = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport().answeringChallenges(origin: server.url) { _ in throw TestFailure("no") })
    for _ in 1...3 {
      _ = try await failure(as: TestFailure.self) { try await api.load(raw("private")) }
      try await api.load(raw("health"))
    }
  }

  @Test func aChallengeThatIsDeclinedIsTheResponse() async throws {
    let server = try ScriptedServer.json(status: 401, headers: ["WWW-Authenticate": "Negotiate"])
    let api = answering(server.url)
    for _ in 1...4 {
      #expect(try await failure(as: Rejected.self) { try await api.load(raw()) }.statusCode == 401)
    }
    #expect(server.requests.count == 4)
  }

  @Test func basicIsAnsweredAndTheHookMayUseTheSameTransport() async throws {
    let (url, box) = (RealServer.httpbin.url, Shared<Controller?>(nil))
    let api = Controller(
      defaultServerUrl: url,
      transport: CurlTransport().answeringChallenges(origin: url) { _ in
        _ = try await failure(as: Rejected.self) { try await box.value?.load(raw("basic-auth/agent/sesame")) }
        return .basic(username: "agent", password: "sesame\n")
      })
    box.value = api
    defer { box.value = nil }
    #expect(try await api.load(raw("basic-auth/agent/sesame")).text.contains("agent"))
  }

  @Test func aRealRegistryGivesAndTakesABlob() async throws {
    let issuer = try ScriptedServer { request, peer in
      peer.respond(json: #"{"token": "\#(try! Self.token(for: request.query("scope")!))"}"#)
    }
    let login = client(
      nil, TransferOptions(connection: ConnectionOptions(connectTo: "127.0.0.1:\(issuer.port)")))
    let transport = CurlTransport().answeringChallenges(origin: RealServer.registry.url) { challenge in
      guard challenge.scheme == "bearer", let realm = challenge["realm"] else { return nil }
      let query = challenge.parameters.filter { ["service", "scope"].contains($0.key) }
      let reply: [String: String] = try await login.get(RequestPath(url: realm), query: query)
      return reply["token"].map { .bearer(AccessToken($0)) }
    }
    let registry = try EndpointClient(baseURL: "\(RealServer.registry.url)/v2", transport: transport)
    let (name, blob) = (UUID().uuidString.lowercased(), SeededRandom.bytes(100_000))
    let digest = "sha256:" + (try shell("sha256sum", input: blob).text.prefix(64))
    let started: EndpointResponse<Data> = try await registry.post("\(name)/blobs/uploads/")
    try await registry.put(
      RequestPath(url: try #require(started.headers["Location"])), body: .data(blob),
      query: ["digest": digest])
    #expect(try await registry.get("\(name)/blobs/\(digest)") as Data == blob)
    #expect((1...2).contains(issuer.requests.count))
  }

  static func token(for scope: String) throws -> String {
    func encoded(_ data: Data) -> String {
      data.base64EncodedString().replacing("+", with: "-").replacing("/", with: "_").replacing("=", with: "")
    }
    let parts = scope.components(separatedBy: ":")
    let certificate = try shell("openssl x509 -outform der -in \(Fixtures.tls("registry.pem"))")
      .base64EncodedString()
    let access =
      ["type": parts[0], "name": parts[1], "actions": parts[2].components(separatedBy: ",")] as [String: Any]
    let text = try [
      ["alg": "RS256", "typ": "JWT", "x5c": [certificate]],
      [
        "iss": "issuer", "aud": "registry", "exp": Int(Date().timeIntervalSince1970) + 300,
        "access": [access],
      ] as [String: Any],
    ].map { encoded(try JSONSerialization.data(withJSONObject: $0)) }.joined(separator: ".")
    return text + "."
      + encoded(try shell("openssl dgst -sha256 -sign \(Fixtures.tls("registry.key"))", input: text.bytes))
  }
}
