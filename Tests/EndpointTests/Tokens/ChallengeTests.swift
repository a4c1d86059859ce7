import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ChallengeTests {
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

  @Test(arguments: [401, 403]) func aRefusalAfterARedirectSaysThatCredentialsWereWithheld(status: Int)
    async throws
  {
    let other = try ScriptedServer.json(status: status, headers: ["WWW-Authenticate": "Bearer scope=a"])
    let home = try ScriptedServer.json(status: 307, headers: ["Location": "\(other.url)/a"])
    let api = try EndpointClient(baseURL: "\(home.url)", credentials: .bearer("t"), retry: RetryPolicy())
    let error = try await failure(as: Rejected.self) { try await api.load(raw()) }
    #expect(error.description.contains("credentials were withheld"))
    #expect(error.description.contains("If \(other.url) should have them"))
    let direct = try await failure(as: Rejected.self) { try await client(other.url).load(raw()) }
    #expect(!direct.description.contains("withheld"))
  }
}
