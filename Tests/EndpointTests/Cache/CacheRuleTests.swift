import Endpoint
import TestSupport
import TestTraits
import Testing

/// RFC 9111 over a socket.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CacheRuleTests {
  @Test(arguments: CachedServer.Store.allCases) func anEntryIsFreshThenRevalidatedThenReplaced(
    store: CachedServer.Store
  ) async throws {
    let site = try CachedServer(
      store, ["Cache-Control": "max-age=60", "ETag": "\"a\"", "Set-Cookie": "s=1", "X-Note": "old"])
    let (entries, engine) = (Shared<[String]>(), CurlTransport(cache: site.cache))
    let api = Controller(defaultServerUrl: site.server.url, transport: engine) { entries.append($0.message) }
    #expect(try await api.ask() == "1 miss")
    site.skip(59)
    let hit = try await api.response(raw())
    #expect(hit.metrics.cache == .fresh)
    #expect(hit.headers["Age"] == "59")
    #expect(hit.headers["Set-Cookie"] == nil)
    site.skip(1)
    site.script.update { $0.headers["X-Note"] = "new" }
    #expect(try await api.ask() == "1 revalidated")
    #expect(try await api.response(raw()).headers["X-Note"] == "new")
    site.skip(60)
    site.script.update { $0.headers["ETag"] = "\"b\"" }
    #expect(try await api.ask() == "3 miss")
    #expect(engine.statistics.cache == [.miss: 2, .fresh: 2, .revalidated: 1])
    #expect(entries.value[1].hasSuffix("from the cache (fresh)"))
    try await site.cache.removeAll()
    #expect(try await api.ask() == "4 miss")
  }

  @Test(
    arguments: [
      (["Cache-Control": "MAX-AGE=\"60\"; Private"], true),
      (["Expires": "Thu, 01 Jan 2099 00:00:00 GMT"], true),
      (["Cache-Control": "max-age=60", "Age": "61"], false),
      (["Cache-Control": "max-age=60, No-Store"], false),
      (["Cache-Control": "max-age=60, no-cache"], false),
      (["Cache-Control": "max-age=60", "Vary": "a, *"], false),
      (["Cache-Control": "a=\"max-age=60\""], false), (["Expires": "0"], false),
      (["Cache-Control": "s-maxage=60"], false),
      (["Cache-Control": "max-age=60", "Date": "Mon, 01 Jan 2024 00:00:00 GMT"], false),
      (["Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"], false), ([:], false),
    ] as [(HeaderFields, Bool)])
  func theServerSaysWhatIsFresh(headers: HeaderFields, isFresh: Bool) async throws {
    let site = try CachedServer(.memory, headers)
    _ = try await site.client().ask()
    #expect(try await site.client().ask() == (isFresh ? "1 fresh" : "2 miss"))
  }

  @Test func freshnessIsGuessedOnRequest() async throws {
    var site = try CachedServer(.memory, ["Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"])
    site.cache.guessesFreshness = true
    for expected in ["1 miss", "1 fresh"] { #expect(try await site.client().ask() == expected) }
    site.skip(86_400)
    #expect(try await site.client().ask() == "2 miss")
    #expect(site.server.requests[1].headers["If-Modified-Since"] != nil)
  }

  @Test(arguments: [
    (30, "no-cache", "1 revalidated"), (30, "max-age=10", "1 revalidated"),
    (30, "min-fresh=40", "1 revalidated"),
    (30, "no-store", "2 passed"), (30, "only-if-cached", "1 fresh"), (90, "max-stale=40", "1 stale"),
    (90, "max-stale", "1 stale"), (90, "max-stale=20", "1 revalidated"),
  ])
  func theRequestHasItsSay(age: Int, directive: String, expected: String) async throws {
    let site = try CachedServer(.memory, ["Cache-Control": "max-age=60", "ETag": "\"a\""])
    let api = site.client()
    #expect(
      try await failure(as: Rejected.self) { try await api.ask("", ["Cache-Control": "only-if-cached"]) }
        .statusCode == 504)
    _ = try await api.ask()
    site.skip(Double(age))
    #expect(try await api.ask("", ["Cache-Control": directive]) == expected)
  }

  @Test(arguments: CachedServer.Store.allCases) func variantsLiveSideBySideAndAChangeEndsThemAll(
    store: CachedServer.Store
  ) async throws {
    let site = try CachedServer(
      store, ["Cache-Control": "max-age=60", "Vary": "Accept-Language", "Location": "/made"])
    let api = site.client()
    let asks = [
      ("", ["Accept-Language": "de"]), ("", ["Accept-Language": "fr"]), ("", ["X-Key": "k"]), ("made", [:]),
      ("other", [:]),
    ]
    for outcome in ["miss", "fresh"] {
      for (index, ask) in asks.enumerated() {
        #expect(try await api.ask(ask.0, ask.1) == "\(index + 1) \(outcome)")
      }
    }
    try await api.post("")
    for ask in asks {
      #expect(try await api.ask(ask.0, ask.1).hasSuffix(ask.0 == "other" ? "fresh" : "miss"))
    }
  }

  @Test func anAnswerThatAChangeHasOvertakenIsNotStored() async throws {
    let site = try CachedServer()
    let api = site.client()
    site.script.update { $0.delay = 0.5 }
    async let slow = api.ask()
    try await eventually { site.server.requests.count == 1 }
    try await pause(0.05)
    site.script.update { $0.delay = 0 }
    try await api.put("")
    _ = try await slow
    #expect(try await api.ask() == "3 miss")
  }

  @Test(arguments: CachedServer.Store.allCases, [10, 3 << 20]) func oneEntryServesLoadsStreamsAndDownloads(
    store: CachedServer.Store, size: Int
  ) async throws {
    let site = try CachedServer(store, ["Cache-Control": "max-age=60", "ETag": "\"a\""])
    site.script.update { $0.padding = size }
    let (api, file) = (site.client(), try Fixtures.newFolder() / "file")
    try await api.load(FileDownloadEndpoint(destination: file))
    for outcome in [ResponseCache.Outcome.fresh, .revalidated] {
      func age() { if outcome == .revalidated { site.skip(60) } }
      age()
      #expect(try await api.load(raw()) == file.contents)
      age()
      #expect(try await api.stream("").all().reduce(0) { $0 + $1.count } == size + 1)
      age()
      let copy = try await api.response(
        FileDownloadEndpoint(destination: file.appendingPathExtension("copy")))
      #expect(copy.metrics.cache == outcome)
      #expect(copy.payload.contents == file.contents)
    }
    #expect(site.server.requests.count == 4)
    try await expectFailure(.tooLarge, raw(TransferOptions(maxBodyBytes: 5)), by: api)
    #expect(try await api.load(raw(TransferOptions(truncateBodyAt: 5))).count == 5)
  }

  @Test func aCompressedBodyIsStoredAsItCame() async throws {
    let packed = try shell("gzip", input: "text".bytes)
    let server = try ScriptedServer { request, peer in
      let isPacked = request.headers["Accept-Encoding"]?.contains("gzip") == true
      peer.respond(
        200,
        HeaderFields(
          ["Cache-Control": "max-age=60"].merging(isPacked ? ["Content-Encoding": "gzip"] : [:]) { $1 }),
        body: isPacked ? packed : "text".bytes)
    }
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport(cache: .memory(maxBytes: 1 << 20)))
    for decompresses in [true, true, false, false] {
      #expect(try await api.load(raw(TransferOptions(decompresses: decompresses))).text == "text")
    }
    #expect(server.requests.count == 2)
  }

  @Test(arguments: CachedServer.Store.allCases) func aBodyThatIsNotWholeIsNotStored(store: CachedServer.Store)
    async throws
  {
    let site = try CachedServer(store)
    site.script.update { $0.padding = 2 << 20 }
    let api = site.client()
    _ = try await api.load(raw(TransferOptions(truncateBodyAt: 5)))
    try await api.stream("").cancel()
    #expect(try await api.ask() == "3 miss")
  }

  @Test(arguments: CachedServer.Store.allCases) func theEntriesUsedLongestAgoMakeRoom(
    store: CachedServer.Store
  ) async throws {
    let site = try CachedServer(store, maxBytes: 100_000)
    site.script.update { $0.padding = 18_000 }
    let api = site.client()
    for number in 1...12 {
      _ = try await api.ask("kept")
      _ = try await api.ask("\(number)")
    }
    #expect(site.files.reduce(0) { $0 + $1.contents!.count } <= 100_000)
    site.script.update { $0.padding = 200_000 }
    for _ in 1...2 { #expect(try await api.ask("huge").hasSuffix("miss")) }
    for (path, outcome) in [("kept", "fresh"), ("12", "fresh"), ("1", "miss")] {
      #expect(try await api.ask(path).hasSuffix(outcome))
    }
  }

  @Test(arguments: CachedServer.Store.allCases) func concurrentMissesMakeOneRequest(store: CachedServer.Store)
    async throws
  {
    let site = try CachedServer(store, ["Cache-Control": "max-age=60", "ETag": "\"a\""])
    site.script.update { $0.delay = 0.3 }
    let api = site.client()
    for expected in 1...2 {
      try await concurrently(50) { index in
        if index % 2 == 0 { _ = try await api.ask() } else { _ = try await api.stream("").all() }
      }
      #expect(site.server.requests.count == expected)
      site.skip(60)
    }
  }

  @Test func thoseWhoWaitStayWhileTheServerPauses() async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead(200, ["Cache-Control": "max-age=60"], length: 2)
      peer.write("a")
      peer.pause(1.3)
      peer.write("b")
    }
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport(cache: .memory(maxBytes: 1 << 20)))
    try await concurrently(5) { _ in try await api.stream("").all() }
    #expect(server.requests.count == 1)
  }

  @Test func thoseWhoWaitOutliveALeaderThatLeavesOrNeverReads() async throws {
    let site = try CachedServer()
    site.script.update { ($0.delay, $0.padding) = (0.3, 2 << 20) }
    let api = site.client()
    let leader = Task { try await api.ask() }
    try await eventually { site.server.requests.count == 1 }
    async let followers = concurrently(10) { _ in try await api.ask() }
    try await pause(0.05)
    leader.cancel()
    #expect(try await followers.allSatisfy { $0.hasPrefix("2 ") })
    let unread = try await api.stream("other")
    #expect(try await api.ask("other") == "4 miss")
    unread.cancel()
  }

  @Test func aFreshHitSpendsNoRateLimitAndReplicasShareEntries() async throws {
    let (site, other) = (try CachedServer(), try ScriptedServer.json())
    let transport = CurlTransport(cache: site.cache).rateLimited(perSecond: 0.001).balancing(across: [
      site.server.url, other.url,
    ])
    let api = Controller(defaultServerUrl: site.server.url, transport: transport)
    _ = try await api.ask()
    for url in [site.server.url, other.url, other.url] { #expect(try await api.ask("\(url)") == "1 fresh") }
  }

  @Test func theDigestIsSHA256() throws {
    for count in [0, 3, 55, 56, 63, 64, 65, 119, 120, 1000] {
      let bytes = SeededRandom.bytes(count)
      #expect(try SHA256.hex(of: bytes) == shell("sha256sum", input: bytes).text.prefix(64))
    }
  }
}
