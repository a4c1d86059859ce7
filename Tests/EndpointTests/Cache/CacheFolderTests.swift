import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CacheFolderTests {
  @Test func filesArePrivateAndHoldNoSecret() async throws {
    let secret = "hunter2hunter2"
    let site = try CachedServer(
      .folder, ["Cache-Control": "max-age=60", "Vary": "Authorization, X-Key", "Set-Cookie": "s=\(secret)"])
    let api = site.client(TransferOptions(hasSecretPath: true))
    for outcome in ["miss", "fresh"] {
      #expect(
        try await api.ask(
          "\(secret)?token=\(secret)", ["Authorization": "Bearer \(secret)", "X-Key": secret]
        ).hasSuffix(outcome))
    }
    site.script.update { $0.headers["Link"] = "</next?token=\(secret)>; rel=next" }
    _ = try await api.ask("list?token=\(secret)")
    #expect(site.files.count == 1)
    #expect(
      try shell(
        "cd \(site.folder.path); find . -mindepth 1 -perm /077; find . -name '*\(secret)*'; ! grep -r \(secret) ."
      ).isEmpty)
  }

  @Test(arguments: [100, 2 << 20]) func aDamagedEntryIsAMiss(size: Int) async throws {
    let site = try CachedServer(.folder)
    site.script.update { $0.padding = size }
    let api = site.client()
    _ = try await api.ask()
    let file = site.files[0]
    let whole = try #require(file.contents)
    _ = try await api.ask("other")
    var random = SeededRandom(seed: 16)
    var forms = [
      Data(), whole.dropLast(), whole.dropLast(4), whole + [0],
      try #require(site.files.first { $0 != file }?.contents),
    ]
    for range in [0..<200, 0..<whole.count, whole.count - 8..<whole.count] {
      for _ in 1...3 {
        forms.append(whole)
        forms[forms.count - 1][random.int(range)] ^= 1
      }
    }
    for form in forms {
      try form.write(to: file)
      #expect(try await api.ask().hasSuffix("miss"))
    }
    try whole.write(to: file)
    #expect(try await api.ask() == "1 fresh")
  }

  /// Never change the fixture: it is what a release has stored.
  @Test func aFolderOfVersion1IsRead() async throws {
    let folder = try Fixtures.newFolder()
    try shell("cp -r \(Fixtures.repository.path)/Tests/Fixtures/cache-v1/. \(folder.path)")
    let options = TransferOptions(proxy: .direct, connection: .init(connectTo: "127.0.0.1:1")).with {
      $0.cache.lastGoodAnswer = Timeouts.never
    }
    let api = try EndpointClient(
      baseURL: "http://config.test",
      transport: CurlTransport(options: options, cache: .directory(folder, maxBytes: 1 << 20)))
    #expect(
      try await api.ask("flags?v=1", ["Authorization": "Bearer fixture", "Accept-Language": "de"])
        == "released stale")
  }

  @Test func aFullDiskFailsNoLoadAndIsToldOnce() async throws {
    let site = try CachedServer(.folder)
    site.script.update { $0.padding = 600_000 }
    await #expect(processExitsWith: .success) { [url = site.server.url as URL, folder = site.folder as URL] in
      ThisProcess.setLimit(RLIMIT_FSIZE, to: 300_000)
      let warnings = Shared(0)
      let api = Controller(
        defaultServerUrl: url, transport: CurlTransport(cache: .directory(folder, maxBytes: 1 << 24))
      ) {
        if $0.level == .warning { warnings.increment() }
      }
      #expect(try await api.load(raw()).count == 600_001)
      #expect(try await api.stream("").all().reduce(0) { $0 + $1.count } == 600_001)
      #expect(warnings.value == 1)
      try await eventually { !(folder / "endpoint-cache-1").entries.contains { $0.hasPrefix("draft") } }
    }
    #expect(site.files.isEmpty)
    withExtendedLifetime(site) {}
  }

  @Test func twoProcessesShareAFolderAndAreKilled() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(200, ["Cache-Control": "max-age=600"], body: Self.body(Int(request.target.dropFirst())!))
    }
    let folder = try Fixtures.newFolder()
    try await concurrently(2) { [url = server.url] seed in
      await #expect(processExitsWith: .signal(SIGKILL)) {
        [url = url as URL, folder = folder as URL, seed = seed as Int] in
        let api = Controller(
          defaultServerUrl: url, transport: CurlTransport(cache: .directory(folder, maxBytes: 1 << 20)))
        let count = Shared(0)
        try await concurrently(6) { worker in
          var random = SeededRandom(seed: UInt64(seed * 10 + worker))
          while true {
            let number = random.int(0..<60)
            guard try await api.stream("\(number)").all().reduce(Data(), +) == CacheFolderTests.body(number)
            else { exit(1) }
            if count.increment() == 300 { kill(getpid(), SIGKILL) }
          }
        }
      }
    }
    let root = folder / "endpoint-cache-1"
    #expect(Int(try shell("cat \(root.path)/??/* | wc -c").text.dropLast())! <= 1 << 20)
    try Data(count: 10).write(to: root / "draft-0")
    try shell("find \(root.path) -name 'draft-*' -empty -delete")
    try Data().write(to: root / "draft-new")
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport(cache: .directory(folder, maxBytes: 1 << 24)))
    var hitCount = 0
    for number in 0..<60 {
      let response = try await api.response(raw("\(number)"))
      #expect(response.payload == Self.body(number))
      if response.metrics.cache == .fresh { hitCount += 1 }
    }
    #expect(hitCount > 10)
    #expect(root.entries.filter { $0.hasPrefix("draft") } == ["draft-new"])
  }

  @Test func largeEntriesWaitForDescriptors() async throws {
    let site = try CachedServer(.folder)
    site.script.update { $0.padding = 1_100_000 }
    try await site.client().load(raw(headers: [:]))
    await #expect(processExitsWith: .success) { [url = site.server.url as URL, folder = site.folder as URL] in
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 128)
      let api = Controller(
        defaultServerUrl: url, transport: CurlTransport(cache: .directory(folder, maxBytes: 1 << 24)))
      try await concurrently(80) {
        try await api.load(
          FileDownloadEndpoint(
            destination: folder / "\($0)", download: DownloadOptions(maxBytesPerSecond: 8 << 20)))
      }
    }
    #expect(site.server.requests.count == 1)
  }

  static func body(_ number: Int) -> Data { Data(repeating: UInt8(number), count: 20_000 + number * 1000) }

  @Test func aFolderThatCannotBeUsedIsFoundAtStartUp() async throws {
    let (folder, site) = (try Fixtures.newFolder(), try CachedServer())
    try shell("cd \(folder.path); touch file; mkdir linked; ln -s .. linked/endpoint-cache-1")
    for cache in [
      ResponseCache.directory(folder / "file", maxBytes: 1 << 20),
      .directory(folder / "linked", maxBytes: 1 << 20), .memory(maxBytes: -1),
    ] {
      let transport = CurlTransport(cache: cache) { _ in }
      #expect(
        try await failure(as: ConfigurationError.self) { try await transport.validate() }.problems.map(
          \.setting) == ["cache"])
      #expect(
        try await Controller(defaultServerUrl: site.server.url, transport: transport).ask().hasSuffix("miss"))
    }
    try await CurlTransport(cache: .directory(folder / "new/deep", maxBytes: 1 << 20)).validate()
  }

  @Test func aCrowdOfWritesLeavesDescriptorsForSockets() async throws {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.02)
      peer.respond()
    }
    await #expect(processExitsWith: .success) { [url = server.url as URL] in
      let folder = try Fixtures.newFolder()
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 64)
      let api = Controller(
        defaultServerUrl: url, transport: CurlTransport(cache: .directory(folder, maxBytes: 1 << 24)))
      try await concurrently(1000) { _ in try await api.load(raw(method: .post)) }
    }
    #expect(server.requests.count == 1000)
  }

  @Test func idleConnectionsGiveWayToAnEntry() async throws {
    let site = try CachedServer(.folder, [:])
    let crowd = try ScriptedServer { _, peer in
      peer.pause(0.1)
      peer.respond()
    }
    await #expect(processExitsWith: .success) {
      [url = site.server.url as URL, crowd = crowd.url as URL, folder = site.folder as URL] in
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 64)
      let api = Controller(
        defaultServerUrl: url, transport: CurlTransport(cache: .directory(folder, maxBytes: 1 << 24)))
      try await concurrently(100) { _ in try await api.load(raw(at: crowd, method: .post)) }
      var spare: [DescriptorLease] = []
      try await api.load(raw(method: .options))
      while let lease = DescriptorBudget.shared.lease(.sockets(1)) { spare.append(lease) }
      try await api.load(raw())
      withExtendedLifetime(spare) {}
    }
    #expect(site.files.count == 1)
    withExtendedLifetime(crowd) {}
  }

  @Test func loadsGoOnUncachedWhileAnotherProcessHasTheLock() async throws {
    let site = try CachedServer(.folder)
    let api = site.client { _ in }
    _ = try await api.ask()
    let ledger = try OpenFile((site.folder / "endpoint-cache-1/size").path)
    flock(ledger.descriptor, LOCK_EX)
    // At a second each, these would pass the suite's time limit.
    for number in 1...400 { _ = try await api.ask("\(number)") }
    #expect(site.files.count == 1)
    flock(ledger.descriptor, LOCK_UN)
    _ = try await api.ask("later")
    #expect(site.files.count == 2)
  }

  @Test func aFolderAtItsCapIsNotMeasuredForEachWrite() async throws {
    let site = try CachedServer(.folder, maxBytes: 100 * 4096)
    let (api, leftover) = (site.client(), site.folder / "endpoint-cache-1/draft-0")
    for number in 1...100 { _ = try await api.ask("\(number)") }
    var measureCount = 0
    for _ in 1...20 {
      // Measuring removes a dead draft.
      try Data(count: 1).write(to: leftover)
      try await api.load(raw("100", method: .put))
      _ = try await api.ask("100")
      if leftover.contents == nil { measureCount += 1 }
    }
    #expect((1...3).contains(measureCount))
  }
}
