import Endpoint
import EndpointChecksums
import TestSupport
import TestTraits
import Testing

/// The cache keeps only what a load has accepted.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct VerdictTests {
  let lastGood = TransferOptions().with { $0.cache.lastGoodAnswer = Timeouts.never }

  func api(_ server: ScriptedServer, _ store: CachedServer.Store) throws -> Controller {
    let cache: ResponseCache =
      store == .memory ? .memory(maxBytes: 1 << 20) : .directory(try Fixtures.newFolder(), maxBytes: 1 << 20)
    return Controller(defaultServerUrl: server.url, transport: CurlTransport(options: lastGood, cache: cache))
  }

  @Test(arguments: CachedServer.Store.allCases, Way.allCases) func aCutGzipStreamIsNotStored(
    store: CachedServer.Store, way: Way
  ) async throws {
    let gzip = try shell("gzip", input: SeededRandom.bytes(5000))
    let server = try ScriptedServer { request, peer in
      guard request.headers["If-None-Match"] == nil else { return peer.respond(304) }
      peer.respond(
        200, ["ETag": "\"1\"", "Content-Encoding": "gzip"],
        body: request.number == 1 ? gzip.dropLast(100) : gzip)
    }
    let api = try api(server, store)
    #expect(try await failure { try await way.load(by: api) }.kind == .interrupted)
    #expect(try await way.load(by: api) == SeededRandom.bytes(5000))
  }

  @Test(arguments: CachedServer.Store.allCases) func aDownloadThatFailsItsChecksumIsNotStored(
    store: CachedServer.Store
  ) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        200, ["Cache-Control": "max-age=60"], body: request.number == 1 ? "bad".bytes : "good".bytes)
    }
    let (api, file) = (try api(server, store), try Fixtures.newFolder() / "file")
    let digest = String(try shell("sha256sum", input: "good".bytes).text.prefix(64))
    #expect(
      try await failure { try await api.download("", to: file, verify: .sha256(digest)) }.kind == .checksum)
    try await api.download("", to: file, verify: .sha256(digest))
    #expect(try await api.download("", to: file).metrics.cache == .fresh)
  }

  @Test(arguments: ["page", "unstorable page", "bad JSON", "redirect"])
  func aRefusedAnswerLeavesTheLastGoodOne(form: String) async throws {
    let server = try ScriptedServer { request, peer in
      switch (request.number, form) {
      case (1, _): peer.respond(json: "[1]")
      case (2, "redirect"): peer.respond(302, ["Location": "/maintenance"])
      case (_, "bad JSON"): peer.respond(json: "{}")
      default:
        peer.respond(
          200, ["Content-Type": "text/html", "Cache-Control": form == "page" ? "max-age=60" : "no-store"],
          body: "<p>".bytes)
      }
    }
    let api = try api(server, .folder)
    let _: [Int] = try await api.get("flags")
    _ = try await failure(as: Rejected.self) { try await api.get("flags") as [Int] }
    server.stop()
    #expect(try await api.get("flags") as [Int] == [1])
  }

  @Test func aRequestWithoutAControllerIsStoredToo() async throws {
    let site = try CachedServer()
    let (transport, request) = (
      CurlTransport(cache: site.cache), TransportRequest(url: try RequestURL(site.server.url))
    )
    _ = try await transport.send(request)
    #expect(try await transport.send(request).metrics.cache == .fresh)
  }

  @Test func theSearchForAStoredAnswerHasTheLoadsDeadline() async throws {
    let (site, calls) = (try CachedServer(.memory, [:]), Shared(0))
    let slow = Decorating(CurlTransport(options: lastGood, cache: site.cache)) { request, base in
      if calls.increment() == 3 { try await pause(200) }
      return try await base.send(request)
    }
    let api = Controller(defaultServerUrl: site.server.url, transport: slow)
    _ = try await api.ask()
    site.script.update { $0.status = 503 }
    let short = TransferOptions(timeouts: Timeouts(total: .milliseconds(500)))
    #expect(try await failure(as: Rejected.self) { try await api.ask(options: short) }.statusCode == 503)
  }

  /// What `lastGoodAnswer` does, from the public API.
  @Test func aDecoratorCanAskForAStaleAnswerItself() async throws {
    let site = try CachedServer()
    let inner = CurlTransport(cache: site.cache).rateLimited(perSecond: 0.001).retrying(
      RetryPolicy(maxAttempts: 1))
    let falling = Decorating(inner) { request, base in
      if let response = try? await base.send(request) { return response }
      var stored = request
      stored.headers["Cache-Control"] = "only-if-cached, max-stale"
      return try await base.send(stored)
    }
    let api = Controller(defaultServerUrl: site.server.url, transport: falling)
    _ = try await api.ask()
    site.skip(61)
    #expect(try await api.ask() == "1 stale")
    #expect(site.server.requests.count == 1)
  }

  @Test func aCompressedAnswerStandsInWhenTheTimeHasRunOut() async throws {
    let gzip = try shell("gzip", input: "good".bytes)
    let server = try ScriptedServer {
      $0.number == 1 ? $1.respond(200, ["Content-Encoding": "gzip"], body: gzip) : $1.hang()
    }
    let api = try api(server, .memory)
    try await api.load(raw())
    #expect(
      try await api.load(raw(TransferOptions(timeouts: Timeouts(total: .milliseconds(50))))).text == "good")
  }

  @Test func aDecoratorsOwnErrorIsNoOutage() async throws {
    struct Forbidden: Error {}
    let site = try CachedServer(.memory, [:])
    let strict = Decorating(CurlTransport(options: lastGood, cache: site.cache)) { request, base in
      let response = try await base.send(request)
      guard response.statusCode != 403 else { throw Forbidden() }
      return response
    }
    let api = Controller(defaultServerUrl: site.server.url, transport: strict)
    _ = try await api.ask()
    site.script.update { $0.status = 403 }
    await #expect(throws: Forbidden.self) { try await api.ask() }
  }

  @Test func theLastGoodAnswerStandsInForARedirectToAnOutage() async throws {
    let server = try ScriptedServer { request, peer in
      if request.number == 1 { return peer.respond(json: "[1]") }
      peer.respond(request.target == "/flags" ? 302 : 503, ["Location": "/maintenance"])
    }
    let api = try api(server, .memory)
    for _ in 1...2 { #expect(try await api.get("flags") as [Int] == [1]) }
  }

  @Test func aDecoratorsFailedRequestDoesNotKeepTheLoadsAnswerOut() async throws {
    let (site, dead) = (try CachedServer(), try RequestURL(try ScriptedServer.deadURL()))
    let auditing = Decorating(CurlTransport(cache: site.cache)) { request, base in
      let response = try await base.send(request)
      _ = try? await base.send(TransportRequest(url: dead))
      return response
    }
    let api = Controller(defaultServerUrl: site.server.url, transport: auditing)
    #expect(try await [api.ask(), api.ask()] == ["1 miss", "1 fresh"])
  }

  @Test func anAnswerThatADecoratorPassesOverIsNotStored() async throws {
    let (site, mirror) = (try CachedServer(), try CachedServer())
    let engine = CurlTransport(cache: site.cache)
    let picky = Decorating(engine) { [url = try RequestURL(mirror.server.url)] request, base in
      _ = try await base.send(request)
      return try await base.send(TransportRequest(url: url))
    }
    _ = try await Controller(defaultServerUrl: site.server.url, transport: picky).ask()
    let plain = Controller(transport: engine)
    #expect(
      try await [plain.ask("\(site.server.url)"), plain.ask("\(mirror.server.url)")] == ["2 miss", "1 fresh"])
  }

  @Test func aStaleAnswerReplacesNoOtherFile() async throws {
    let version = Shared("one")
    let server = try ScriptedServer {
      version.value == "down" ? $1.respond(503) : $1.respond(200, body: version.value.bytes)
    }
    let (api, file) = (try api(server, .folder), try Fixtures.newFolder() / "file")
    try await api.download("", to: file)
    version.value = "down"
    #expect(try await api.download("", to: file).metrics.cache == .stale)
    version.value = "two"
    try await api.download("", to: file, headers: ["X-Job": "2"])
    version.value = "down"
    #expect(try await failure(as: Rejected.self) { try await api.download("", to: file) }.statusCode == 503)
    #expect(try Data(contentsOf: file).text == "two")
  }

  @Test(arguments: [502, 503, 504]) func aWriteThatAGatewayLosesEndsTheEntry(status: Int) async throws {
    let server = try ScriptedServer {
      $1.respond($0.method == "GET" ? 200 : status, ["Cache-Control": "max-age=60"])
    }
    let api = try api(server, .memory)
    try await api.get("")
    _ = try await failure(as: Rejected.self) { try await api.post("") }
    #expect(try await api.response(raw()).metrics.cache == (status == 503 ? .fresh : .miss))
  }

  @Test(arguments: [false, true]) func aStreamWhoseEndDoesNotParseIsNotStored(isEvents: Bool) async throws {
    let server = try ScriptedServer {
      $1.respond(
        200, ["Cache-Control": "max-age=60"],
        body: ($0.number == 1 ? "maintenance" : isEvents ? "data: 1\n\n" : "1").bytes)
    }
    let api = try api(server, .memory)
    func read() async throws -> Int {
      let stream = try await api.stream("")
      if isEvents { return try await stream.serverSentEvents.reduce(0) { sum, _ in sum + 1 } }
      return try await stream.jsonLines(of: Int.self).reduce(0, +)
    }
    #expect(try await failure { try await read() }.kind == .invalidResponse)
    #expect(try await [read(), read()] as [Int] == [1, 1])
    #expect(server.requests.count == 2)
  }
}
