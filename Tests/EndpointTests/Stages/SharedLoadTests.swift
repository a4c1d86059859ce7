import Endpoint
import EndpointSigning
import TestSupport
import TestTraits
import Testing

/// What one load keeps across its decorators, in any order.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct SharedLoadTests {
  func rebuilding(_ base: any HTTPTransport = CurlTransport()) -> some HTTPTransport {
    Decorating(base) { request, base in
      try await base.send(
        TransportRequest(
          method: request.method, url: request.url, headers: request.headers, options: request.options))
    }
  }

  @Test func aRebuiltRequestIsSigned() async throws {
    let server = try ScriptedServer.json()
    let signer = AWSSigner(
      region: "test", credentials: AWSCredentials(accessKeyID: "id", secretAccessKey: "key"))
    try await Controller(transport: rebuilding().signing(origin: server.url, with: signer)).load(
      raw(at: server.url))
    #expect(server.requests.first?.headers["Authorization"]?.hasPrefix("AWS4") == true)
  }

  @Test func aRebuiltRequestFindsTheLastGoodAnswer() async throws {
    let site = try CachedServer(.memory, [:])
    let options = TransferOptions().with { $0.cache.lastGoodAnswer = Timeouts.never }
    let api = Controller(
      defaultServerUrl: site.server.url,
      transport: rebuilding(CurlTransport(options: options, cache: site.cache)))
    _ = try await api.ask()
    site.script.update { $0.status = 503 }
    #expect(try await api.ask() == "1 stale")
    #expect(site.server.requests.count == 2)
  }

  @Test func aRebuiltRequestGetsItsTokenAtAnyReplica() async throws {
    let servers = [try ScriptedServer.json(), try ScriptedServer.json()]
    let transport = rebuilding(CurlTransport().authorizing(origin: servers[0].url) { AccessToken("t") })
      .balancing(across: servers.map(\.url))
    for _ in servers { try await Controller(transport: transport).load(raw(at: servers[0].url)) }
    #expect(servers.flatMap(\.requests).map { $0.headers["Authorization"] } == ["Bearer t", "Bearer t"])
  }

  @Test func aRebuiltRequestKeepsTheDeadlineAndTheTags() async throws {
    let (server, entries) = (try ScriptedServer { $1.hang() }, Shared<[LogEntry]>())
    let bare = Decorating(CurlTransport(log: entries.append)) {
      try await $1.send(TransportRequest(url: $0.url))
    }
    let tagging = Decorating(bare.retrying()) { request, base in
      var request = request
      request.tags["job"] = "7"
      return try await base.send(request)
    }
    let short = TransferOptions(timeouts: Timeouts(total: .milliseconds(100)))
    let error = try await failure {
      try await Controller(transport: tagging).load(raw(at: server.url, short))
    }
    #expect(error.timeout == .total)
    #expect(entries.value.map(\.tags) == [["job": "7"]])
  }

  @Test func aRebuiltHopLeavesItsHeadersBehind() async throws {
    let other = try ScriptedServer.json()
    let server = try ScriptedServer { $1.respond(302, ["Location": "\(other.url)"]) }
    let transport = CurlTransport().decoratingHops {
      Decorating($0) { try await $1.send(TransportRequest(url: $0.url, headers: ["X-Key": "secret"])) }
    }
    try await Controller(transport: transport).load(raw(at: server.url))
    #expect((server.requests + other.requests).map { $0.headers["X-Key"] } == ["secret", nil])
  }

  @Test func attemptsDoNotStartAnewWithEachToken() async throws {
    let server = try ScriptedServer.json(status: 503)
    let transport = CurlTransport().retrying(RetryPolicy(maxAttempts: 3, initialDelay: .milliseconds(150)))
      .authorizing(origin: server.url) { AccessToken("t", expiresIn: .milliseconds(120)) }
    _ = try await failure(as: Rejected.self) {
      try await Controller(transport: transport).load(raw(at: server.url))
    }
    #expect(server.requests.count == 3)
  }

  @Test(arguments: [false, true]) func aRequestThatArrivedOnceCountsAsSent(hasController: Bool) async throws {
    let (servers, clock, fetches) = (
      [try ScriptedServer.json(status: 503), try ScriptedServer.json()], JumpingClock(), Shared(0)
    )
    let ageing = Decorating { request, base in
      clock.sleeps.append(.seconds(100))
      return try await base.send(request)
    }
    let transport = ageing.authorizing(origin: servers[0].url, clock: clock) {
      guard fetches.increment() == 1 else { throw TransportError(kind: .file, requestWasSent: false) }
      return AccessToken("t", expiresIn: .seconds(60))
    }.balancing(across: servers.map(\.url))
    let error = try await failure {
      if hasController {
        try await Controller(transport: transport).load(raw(at: servers[0].url, method: .put))
      } else {
        _ = try await transport.send(TransportRequest(method: .put, url: try RequestURL(servers[0].url)))
      }
    }
    #expect(error.kind == .file)
    #expect(error.requestWasSent)
  }

  @Test func aDownloadWhoseSecondRequestNeverLeavesCountsAsSent() async throws {
    let server = try ScriptedServer { request, peer in
      guard request.number == 1 else { return peer.respond(416) }
      peer.writeHead(200, ["ETag": "\"1\""], length: 100)
      peer.write(Data(count: 50))
      peer.close()
    }
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport().rateLimited(perSecond: 0.001, burst: 2))
    let (file, short) = (
      try Fixtures.newFolder() / "file", TransferOptions(timeouts: Timeouts(total: .seconds(60)))
    )
    _ = try await failure { try await api.download("", to: file) }
    let error = try await failure { try await api.download("", to: file, options: short) }
    #expect(error.kind == .resources)
    #expect(error.requestWasSent)
  }
}
