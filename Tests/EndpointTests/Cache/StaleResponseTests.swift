import Endpoint
import TestSupport
import TestTraits
import Testing

/// A stored answer in place of a failure.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct StaleResponseTests {
  struct Broken: Error {}

  let lastGood = TransferOptions().with { $0.cache.lastGoodAnswer = Timeouts.never }

  @Test func aDaemonRestartsDuringAnOutageAndStillGetsTheEvent() async throws {
    let site = try CachedServer(.folder, [:])
    _ = try await site.client().ask("config")
    site.server.stop()
    let restarted = CurlTransport(cache: .directory(site.folder.path, maxBytes: 1 << 20))
    let api = Controller(defaultServerUrl: site.server.url, transport: restarted)
    let recorder = EventRecorder(api)
    #expect(try await api.ask("config", options: lastGood) == "1 stale")
    #expect(try await api.ask("config", ["Cache-Control": "stale-if-error=600"]) == "1 stale")
    #expect(
      try await api.load(
        FileDownloadEndpoint(destination: site.folder / "file", pathPrefix: "config", options: lastGood)
      ).contents?.text == "1")
    #expect(recorder.kinds == [.notResponding, .notResponding, .notResponding])
    try await expectFailure(.notResponding, raw("config"), by: api)
    try await expectFailure(.notResponding, raw("other", lastGood), by: api)
  }

  @Test(arguments: [
    ("max-age=10, stale-if-error=60", 69, 503, true), ("max-age=10, stale-if-error=60", 71, 503, false),
    ("max-age=10, stale-if-error=60", 20, 403, false),
    ("max-age=10, stale-if-error=60, must-revalidate", 20, 500, false),
    ("max-age=10", 20, 503, false),
  ])
  func theServerMayAllowIt(directives: String, age: Int, status: Int, standsIn: Bool) async throws {
    let site = try CachedServer(.memory, ["Cache-Control": directives])
    let api = site.client()
    _ = try await api.ask()
    site.skip(Double(age))
    site.script.update { $0.status = status }
    for _ in 1...2 { #expect((try? await api.ask()) == (standsIn ? "1 stale" : nil)) }
  }

  @Test(arguments: [("no-cache, must-revalidate", true), ("no-store", false)])
  func theCallersOwnWishStopsOnlyAtNoStore(directives: String, standsIn: Bool) async throws {
    let site = try CachedServer(.memory, ["Cache-Control": directives])
    let api = site.client(lastGood)
    _ = try await api.ask()
    site.script.update { $0.isDown = true }
    #expect((try? await api.ask()) == (standsIn ? "1 stale" : nil))
  }

  @Test func itComesOnlyAfterTheLastRetryAndReplicaAndAlsoWhenTheBreakerIsOpen() async throws {
    let (site, other) = (try CachedServer(), try ScriptedServer.json(status: 503))
    let transport = CurlTransport(options: lastGood, cache: site.cache)
      .balancing(across: [site.server.url, other.url], policy: BalancingPolicy(preference: .givenOrder))
      .authorizing(origin: site.server.url) { AccessToken("t") }
      .retrying(RetryPolicy(circuitBreaker: .init(failureThreshold: 3)), clock: JumpingClock())
    let api = Controller(defaultServerUrl: site.server.url, transport: transport)
    _ = try await api.ask()
    site.skip(61)
    site.script.update { $0.status = 503 }
    #expect(try await api.ask() == "1 stale")
    let count = site.server.requests.count + other.requests.count
    #expect(count >= 5)
    let recorder = EventRecorder(api)
    #expect(try await api.ask() == "1 stale")
    #expect(site.server.requests.count + other.requests.count == count)
    #expect(recorder.kinds == [.notResponding])
  }

  @Test(arguments: [nil, "me"]) func aFailingTokenSourceNeedsAPartition(partition: String?) async throws {
    let site = try CachedServer()
    let engine = CurlTransport(options: lastGood.with { $0.cache.partition = partition }, cache: site.cache)
    func client(_ source: @escaping @Sendable () throws -> AccessToken) -> Controller {
      Controller(
        defaultServerUrl: site.server.url, transport: engine.authorizing(origin: site.server.url, source))
    }
    _ = try await site.client().ask()
    _ = try await client { AccessToken("t") }.ask()
    site.skip(61)
    #expect((try? await client { throw Broken() }.ask()) == (partition == nil ? nil : "2 stale"))
  }

  @Test func aConfirmedAnswerOutlastsAFailedRewrite() async throws {
    let site = try CachedServer(.folder, ["Cache-Control": "no-cache", "ETag": "\"a\""])
    let api = site.client(lastGood) { _ in }
    _ = try await api.ask()
    let ledger = try OpenFile((site.folder / "endpoint-cache-1/size").path)
    flock(ledger.descriptor, LOCK_EX)
    #expect(try await api.ask() == "1 revalidated")
    site.server.stop()
    #expect(try await api.ask() == "1 stale")
    withExtendedLifetime(ledger) {}
  }

  @Test func itIsFoundBehindARedirectAndForADownloadThatWasCut() async throws {
    let isCut = Shared(false)
    let server = try ScriptedServer { request, peer in
      guard request.target == "/file" else { return peer.respond(302, ["Location": "/file"]) }
      peer.writeHead(200, ["ETag": isCut.value ? "\"2\"" : "\"1\""], length: 200_000)
      peer.write(Data(count: isCut.value ? 100_000 : 200_000))
      if isCut.value { peer.close() }
    }
    let api = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport(options: lastGood, cache: .memory(maxBytes: 1 << 20)))
    try await api.load(raw())
    isCut.value = true
    #expect(
      try await api.load(FileDownloadEndpoint(destination: try Fixtures.newFolder() / "file")).contents?.count
        == 200_000)
    server.stop()
    #expect(try await api.response(raw()).metrics.cache == .stale)
  }

  @Test(arguments: [401, 503]) func aStoredErrorStopsNoRefreshOrRetry(status: Int) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number == 1 ? status : 200, ["Cache-Control": "max-age=60"])
    }
    let transport = CurlTransport(
      options: TransferOptions().with { $0.cache.partition = "me" }, cache: .memory(maxBytes: 1 << 20)
    )
    .authorizing(origin: server.url) { AccessToken("t") }.retrying(clock: JumpingClock())
    for _ in 1...2 { try await Controller(transport: transport).load(raw(at: server.url)) }
    #expect(server.requests.count == 2)
  }

  @Test func aHitIsNoSignOfRecovery() async throws {
    let site = try CachedServer()
    let api = site.client()
    _ = try await api.ask()
    site.script.update { $0.isDown = true }
    try await expectFailure(.notResponding, raw("other"), by: api)
    let recorder = EventRecorder(api)
    #expect(try await api.ask() == "1 fresh")
    #expect(recorder.kinds.isEmpty)
  }
}
