import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ClientTests {
  static let kinds: [(credentials: EndpointCredentials, header: String)] = [
    (.basic(user: "ops", password: "pä:ss\n"), "Basic b3BzOnDDpDpzcw=="),
    (.bearer("Bearer t1\n"), "Bearer t1"),
    (.token { AccessToken("t2") }, "Bearer t2"),
  ]

  @Test(arguments: 0..<3) func credentialsGoOnlyToTheBasesOrigin(index: Int) async throws {
    let other = try ScriptedServer.json()
    let home = try ScriptedServer { [url = other.url] request, peer in
      request.target == "/away" ? peer.respond(307, ["Location": "\(url)"]) : peer.respond()
    }
    let api = try EndpointClient(baseURL: "\(home.url)", credentials: Self.kinds[index].credentials)
    try await api.get("away")
    try await api.get(RequestPath(url: "\(other.url)"))
    try await api.load(raw())
    try await api.get("own", headers: ["authorization": "Own"])
    let header = Self.kinds[index].header
    #expect(home.requests.map { $0.headers["Authorization"] } == [header, header, "Own"])
    #expect(other.requests.map { $0.headers["Authorization"] } == [nil, nil])
  }

  @Test func unusableCredentialsAreRefusedAtOnce() {
    let makers: [() throws -> EndpointClient] = [
      { try EndpointClient(baseURL: "http://a", credentials: .basic(user: "a:b", password: "c")) },
      { try EndpointClient(baseURL: "http://a", credentials: .bearer(" \n")) },
      { try EndpointClient(baseURL: "http://a", credentials: .bearer("a\nb")) },
      { try EndpointClient(baseURL: "http://u:p@a", credentials: .bearer("t")) },
      { try EndpointClient(baseURL: "http://a", headers: ["authorization": "x"], credentials: .bearer("t")) },
    ]
    for make in makers { #expect(throws: TransportError.self) { try make() } }
  }

  @Test func eachRetryHasAValidToken() async throws {
    let (count, fetches) = (Shared(0), Shared(0))
    let server = try ScriptedServer { _, peer in peer.respond([503, 401, 200][count.increment() - 1]) }
    let api = try EndpointClient(
      baseURL: "\(server.url)", credentials: .token { AccessToken("t\(fetches.increment())") },
      retry: RetryPolicy(initialDelay: .zero))
    try await api.get("a")
    #expect(server.requests.map { $0.headers["Authorization"] } == ["Bearer t1", "Bearer t1", "Bearer t2"])
  }

  @Test(arguments: [false, true]) func itsOptionsServeEveryCallAndItsTokenSource(passesTransport: Bool)
    async throws
  {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        json: request.target == "/token" ? #"{"access_token":"t"}"# : "[\(String(repeating: " ", count: 99))]"
      )
    }
    let options = TransferOptions(
      maxBodyBytes: 50, connection: ConnectionOptions(connectTo: "127.0.0.1:\(server.port)"),
      hasSecretPath: true)
    let source = TokenSource.clientCredentials(
      tokenURL: URL(string: "http://127.0.0.1:1/token")!, clientID: "i", clientSecret: "s")
    let api = try EndpointClient(
      baseURL: "http://127.0.0.1:1", options: options, credentials: .token(source),
      transport: passesTransport ? CurlTransport() : nil)
    for error in [
      try await failure { try await api.get("hook") }, try await failure { try await api.load(raw("hook")) },
      try await failure { for try await _ in api.pages("hook", of: [Int].self) {} },
      try await failure { try await api.download("hook", to: Fixtures.newFolder() / "f") },
    ] {
      #expect(error.kind == .tooLarge)
      #expect(error.url == "http://127.0.0.1:1/REDACTED")
    }
    try await api.get("hook", options: TransferOptions(maxBodyBytes: 200))
  }

  @Test func itsOptionsHoldForARequestThatADecoratorRebuilds() async throws {
    let server = try ScriptedServer.json()
    let rebuilding = Decorating(CurlTransport()) { request, base in
      try await base.send(TransportRequest(url: request.url))
    }
    let api = try EndpointClient(
      baseURL: "\(server.url)", options: TransferOptions(addressPolicy: .publicOnly), transport: rebuilding)
    #expect(try await failure { try await api.get("a") }.kind == .blocked)
    #expect(try api.transportRequest(for: raw()).options.addressPolicy == .publicOnly)
  }

  @Test func shutdownEndsItsOwnTransportAlone() async throws {
    let server = try BudgetTests.watches()
    let api = try EndpointClient(baseURL: "\(server.url)", retry: RetryPolicy())
    let watch = try await api.stream("watch")
    await api.shutdown(gracePeriod: .zero)
    #expect(try await failure { for try await _ in watch {} }.kind == .shutDown)
    #expect(try await failure { try await api.get("a") }.kind == .shutDown)
    try await eventually { server.openCount == 0 }
    try await EndpointClient(baseURL: "\(server.url)").get("a")
  }

  @Test(arguments: [false, true]) func shutdownLeavesASharedTransportRunning(passesTransport: Bool)
    async throws
  {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.2)
      peer.respond()
    }
    let transport = passesTransport ? CurlTransport() : nil
    let ends = Shared(0)
    let api = try EndpointClient(baseURL: "\(server.url)", transport: transport) { _ in _ = ends.increment() }
    let call = Task { try await api.post("a") }
    try await eventually { server.requests.count == 1 }
    await api.shutdown()
    #expect(ends.value == 1)
    try await call.value
    #expect(try await failure { try await api.get("a") }.kind == .shutDown)
    try await EndpointClient(baseURL: "\(server.url)", transport: transport).get("a")
  }

  @Test func shutdownWaitsNoLongerThanItsGracePeriod() async throws {
    let server = try ScriptedServer.silent()
    let api = try EndpointClient(baseURL: "\(server.url)", transport: CurlTransport())
    let call = Task { try await api.get("a") }
    try await eventually { server.requests.count == 1 }
    await api.shutdown(gracePeriod: .milliseconds(10))
    call.cancel()
    #expect(try await failure { try await call.value }.kind == .cancelled)
  }
}
