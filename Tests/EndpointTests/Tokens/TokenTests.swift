import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TokenTests {
  let time = MovableTime()
  let valid = Shared("t1")
  let fetches = Shared(0)
  let server: ScriptedServer

  init() throws {
    server = try ScriptedServer { [valid] request, peer in
      if request.target == "/late" { peer.pause(0.2) }
      if request.target == "/token" { return peer.respond(json: "\"\(valid.value)\"") }
      peer.respond(request.headers["Authorization"] == "Bearer \(valid.value)" ? 200 : 401, body: "ok".bytes)
    }
  }

  func authorized(
    timeout: Duration = .seconds(30),
    _ source: @escaping @Sendable (Int) async throws -> AccessToken = { AccessToken("t\($0)") }
  ) -> Controller {
    let transport = time.transport().authorizing(origin: server.url / "any/path", timeout: timeout) {
      try await source(fetches.increment())
    }
    return Controller(defaultServerUrl: server.url, transport: transport)
  }

  @Test func concurrentAndLate401sRefreshOnceAndReplayOnce() async throws {
    let controller = authorized()
    let recorder = EventRecorder(controller)
    try await concurrently(20) { _ in try await controller.load(raw()) }
    #expect(fetches.value == 1)
    valid.value = "t2"
    try await concurrently(50) {
      try await controller.load(raw($0 < 5 ? "late" : "\($0)", method: .post, body: "x".bytes))
    }
    #expect(fetches.value == 2 && server.requests.count <= 120 && recorder.kinds.isEmpty)
    #expect(server.requests.count { $0.headers["Authorization"] == "Bearer t2" } == 50)
  }

  @Test func aPostThatWasRedirectedIsNotReplayed() async throws {
    let home = try ScriptedServer { request, peer in
      peer.respond(request.method == "POST" ? 303 : 401, ["Location": "/made"])
    }
    let controller = Controller(
      transport: time.transport().authorizing(origin: home.url) { AccessToken("t") })
    #expect(
      try await failure(as: Rejected.self) { try await controller.load(raw(at: home.url, method: .post)) }
        .statusCode == 401)
    #expect(home.requests.map(\.method) == ["POST", "GET"])
  }

  @Test func aSecond401IsFinal() async throws {
    valid.value = "never"
    let controller = authorized()
    let recorder = EventRecorder(controller)
    #expect(try await failure(as: Rejected.self) { try await controller.load(raw()) }.statusCode == 401)
    #expect(fetches.value == 2 && server.requests.count == 2 && recorder.kinds == [.unauthorized])
  }

  @Test func aTokenIsRenewedBeforeItExpires() async throws {
    let controller = authorized { AccessToken("t\($0)", expiresIn: .seconds(100)) }
    try await controller.load(raw())
    time.skip(81)
    valid.value = "t2"
    try await controller.load(raw())
    #expect(server.requests.count == 2)
  }

  @Test func aFailedRenewalKeepsTheValidToken() async throws {
    let controller = authorized { count in
      guard count == 1 else { throw TestFailure("down") }
      return AccessToken("t1", expiresIn: .seconds(100))
    }
    try await controller.load(raw())
    time.skip(81)
    try await controller.load(raw())
    #expect(fetches.value == 2)
  }

  @Test func theTokenGoesOnlyToItsOrigin() async throws {
    let other = try ScriptedServer.json(status: 401)
    let home = try ScriptedServer.json(status: 302, headers: ["Location": "\(other.url)"])
    let controller = Controller(
      transport: time.transport().authorizing(origin: home.url) { AccessToken("t\(fetches.increment())") })
    for endpoint in [
      raw(at: other.url), raw(at: home.url), raw(at: home.url, headers: ["authorization": "Own"]),
    ] { _ = try? await controller.load(endpoint) }
    #expect(other.requests.map { $0.headers["Authorization"] } == [nil, nil, nil] && fetches.value == 1)
    #expect(home.requests.map { $0.headers["Authorization"] } == ["Bearer t1", "Own"])
  }

  @Test func oneWaitersCancellationSparesTheOthers() async throws {
    let isReleased = Shared(false)
    let controller = authorized { _ in
      try await eventually { isReleased.value }
      return AccessToken("t1")
    }
    let first = Task { try await controller.load(raw()) }
    try await eventually { fetches.value == 1 }
    let second = Task { try await controller.load(raw()) }
    first.cancel()
    #expect(try await failure { try await first.value }.kind == .cancelled)
    isReleased.value = true
    #expect(try await second.value.text == "ok" && fetches.value == 1)
  }

  @Test func aFailingSourceFailsAllWaitersOnce() async throws {
    let controller = authorized { count in
      try await pause(0.1)
      guard count != 2 else { throw TestFailure("down") }
      return AccessToken("t\(count)")
    }
    try await controller.load(raw())
    valid.value = "t3"
    let errors = try await concurrently(20) { index in
      try await failure(as: TestFailure.self) { try await controller.load(raw(index < 5 ? "late" : "")) }
    }
    #expect(errors.count == 20 && fetches.value == 2)
    try await controller.load(raw())
  }

  @Test func aHungSourceFailsAllWaiters() async throws {
    let stuck = Shared<[UnsafeContinuation<AccessToken, Never>]>()
    let controller = authorized(timeout: .milliseconds(400)) { _ in await withUnsafeContinuation(stuck.append)
    }
    #expect(
      try await failure {
        try await controller.load(raw(.init(timeouts: Timeouts(total: .milliseconds(30)))))
      }.timeout == .total)
    let errors = try await concurrently(10) { _ in try await failure { try await controller.load(raw()) } }
    #expect(
      errors.allSatisfy { $0.description.contains("token source") && !$0.requestWasSent }
        && fetches.value == 1)
    for continuation in stuck.value { continuation.resume(returning: AccessToken("late")) }
  }

  @Test(arguments: [false, true]) func theSourceMayUseTheSameController(synchronously: Bool) async throws {
    let holder = Shared<Controller?>(nil)
    holder.value = authorized { _ in
      let endpoint = CodableEndpoint<String>(pathPrefix: "token")
      guard synchronously else { return AccessToken(try await holder.value?.load(endpoint) ?? "") }
      var token = ""
      holder.value?.load(endpoint, synchronous: true) { token = (try? $0.get()) ?? "" }
      return AccessToken(token)
    }
    #expect(try await holder.value?.load(raw()).text == "ok")
    holder.value = nil
  }

  @Test func synchronousLoadsWorkThroughEveryDecorator() async throws {
    let flaky = try ScriptedServer { request, peer in
      peer.respond(
        request.headers["Authorization"] != "Bearer t2"
          ? 401 : request.headers["X-Attempt"] == "1" ? 503 : 200, json: "1")
    }
    let stack = Stamping(base: time.transport()).authorizing(origin: flaky.url) {
      AccessToken("t\(fetches.increment())")
    }
    .retrying(RetryPolicy(initialDelay: .milliseconds(5)))
    let controller = Controller(defaultServerUrl: flaky.url, transport: stack)
    let results = try await concurrently(40) { _ in
      var value: Int?
      controller.load(CodableEndpoint<Int>(), synchronous: true) { value = try? $0.get() }
      return value
    }
    #expect(results.allSatisfy { $0 == 1 } && fetches.value == 2)
  }

  @Test func downloadsAndStreamsAreReplayedButAOneShotBodyIsNot() async throws {
    let controller = authorized()
    valid.value = "t2"
    #expect(
      try await controller.load(FileDownloadEndpoint(destination: Fixtures.newFolder() / "f")).contents?.text
        == "ok")
    valid.value = "t3"
    #expect(try await controller.stream(raw()).lines.all() == ["ok"])
    valid.value = "t4"
    #expect(
      try await failure(as: Rejected.self) {
        try await controller.load(raw(method: .put, upload: .stream(chunks([Data([1])]))))
      }.statusCode == 401)
  }

  @Test func aTokenFileIsFollowed() async throws {
    let file = try Fixtures.newFolder() / "token"
    let controller = Controller(
      defaultServerUrl: server.url,
      transport: time.transport().authorizing(origin: server.url, source: .file(file.path)))
    try await expectFailure(.file, raw(), by: controller)
    for (text, token) in [("\u{FEFF}t1\r\n", "t1"), ("bearer t2\n", "t2"), ("", "t2"), ("t3", "t3")] {
      try text.bytes.write(to: file)
      valid.value = token
      if text.count <= 2 { time.skip(1.05) }
      try await controller.load(raw())
    }
    #expect(server.requests.map { $0.headers["Authorization"]?.suffix(2) } == ["t1", "t1", "t2", "t2", "t3"])
  }

  func oauth(_ issuer: ScriptedServer, inBody: Bool = false) -> Controller {
    let source = TokenSource.clientCredentials(
      tokenURL: issuer.url, clientID: "my app", clientSecret: "hu:sh", scopes: ["a", "b"],
      sendsSecretInBody: inBody)
    return Controller(
      defaultServerUrl: server.url,
      transport: time.transport().authorizing(origin: server.url, source: source)
    )
  }

  @Test func clientCredentialsFollowTheRFC() async throws {
    let issuer = try ScriptedServer.json(#"{"access_token":"t1","token_type":"BEARER","expires_in":"3600"}"#)
    for inBody in [false, true] { try await oauth(issuer, inBody: inBody).load(raw()) }
    #expect(
      issuer.requests.map { $0.headers["Authorization"] } == [
        "Basic " + "my%20app:hu%3Ash".bytes.base64EncodedString(), nil,
      ])
    #expect(
      issuer.requests.map(\.body.text)
        == ["", "client_id=my%20app&client_secret=hu%3Ash&"].map {
          $0 + "grant_type=client_credentials&scope=a%20b"
        })
  }

  @Test(arguments: [
    (307, "{}", "307"), (401, #"{"error":"invalid_client"}"#, "invalid_client"),
    (200, "{}", "access_token is missing"),
  ])
  func aTokenServersRefusalIsReported(status: Int, body: String, text: String) async throws {
    let issuer = try ScriptedServer.json(body, status: status, headers: ["Location": "\(server.url)"])
    #expect(
      try await failure(as: Rejected.self) { try await oauth(issuer, inBody: true).load(raw()) }.description
        .contains(text))
    #expect(issuer.requests.count == 1 && server.requests.isEmpty)
  }
}
