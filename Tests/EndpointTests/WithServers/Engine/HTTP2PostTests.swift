import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// A healthy HTTP/2 server loses no POST, and sees none twice.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HTTP2PostTests {
  /// Sends requests from `workers` tasks, and returns the failures with how often nginx handled each POST.
  func send(
    _ count: Int, workers: Int, to server: RealServer, folder: String = "echo", getsEvery: Int = .max,
    by transport: CurlTransport
  ) async throws -> (failures: [String], timesHandled: [String: Int]) {
    let prefix = "/\(folder)/\(UUID().uuidString)"
    let failures = Shared<[String]>()
    try await concurrently(workers) { worker in
      let isGet = worker % getsEvery == getsEvery - 1
      for index in stride(from: worker, to: count, by: workers) {
        let target = "\(prefix)/\(isGet ? "get" : "post")/\(index)"
        let request = TransportRequest(
          method: isGet ? .get : .post, url: try RequestURL("\(server.url)\(target)"),
          body: isGet ? nil : .data(Data(count: 100)))
        do {
          let response = try await transport.send(request)
          if response.body.text != (folder == "empty" ? "" : target) {
            failures.append("wrong body for \(target)")
          }
        } catch {
          failures.append("\(error)")
        }
      }
    }
    // nginx writes its log after the response.
    let postCount = (0..<count).count { $0 % workers % getsEvery != getsEvery - 1 }
    try? await eventually(within: 2) {
      Fixtures.timesHandled(prefix: prefix + "/post").count >= postCount - failures.value.count
    }
    return (failures.value, Fixtures.timesHandled(prefix: prefix + "/post"))
  }

  @Test(arguments: ["echo", "early", "empty"]) func noPostIsLostToAGOAWAY(folder: String) async throws {
    let transport = CurlTransport(options: Fixtures.trusting)
    let result = try await send(5000, workers: 50, to: .goAwayAfter100, folder: folder, by: transport)
    #expect(result.failures.count == 0, "\(result.failures.prefix(2))")
    #expect(result.timesHandled.count == 5000)
    #expect(Set(result.timesHandled.values) == [1])
    // Only "echo" reads the body. An answer that outruns it ends with a reset, which costs a connection on libcurl 7.
    #expect(transport.statistics.connectionsMade <= (folder == "echo" ? 5000 / 100 + 2 * 50 : 5000 / 10))
  }

  @Test func norBesideGets() async throws {
    let result = try await send(
      4000, workers: 80, to: .goAwayAfter100, getsEvery: 2, by: CurlTransport(options: Fixtures.trusting))
    #expect(result.failures.count == 0, "\(result.failures.prefix(2))")
    #expect(result.timesHandled.count == 2000)
    #expect(Set(result.timesHandled.values) == [1])
  }

  @Test func aServerThatAllowsOneStreamGetsEveryPost() async throws {
    let transport = CurlTransport(options: Fixtures.trusting)
    let result = try await send(100, workers: 100, to: .singleStream, by: transport)
    #expect(result.failures.count == 0, "\(result.failures.prefix(2))")
    #expect(result.timesHandled.count == 100)
    #expect(Set(result.timesHandled.values) == [1])
  }

  @Test func atTheCapNoPostIsLost() async throws {
    let transport = CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: 2)
    let result = try await send(2000, workers: 50, to: .goAwayAfter100, by: transport)
    #expect(result.failures.count == 0, "\(result.failures.prefix(2))")
    #expect(result.timesHandled.count == 2000)
    #expect(Set(result.timesHandled.values) == [1])
  }

  /// From libcurl 8.3 on the two choices are the same.
  @Test(
    arguments: CurlLibrary.version.tracesFrames
      ? [.automatic] : [.automatic, .http2] as [ConnectionOptions.VersionChoice])
  func farMorePostsThanConnectionsAllSucceedOnce(version: ConnectionOptions.VersionChoice) async throws {
    let transport = CurlTransport(options: Fixtures.onlyTrust.with { $0.connection.httpVersion = version })
    let result = try await send(10_000, workers: 500, to: .stock, by: transport)
    #expect(result.failures.count == 0, "\(result.failures.prefix(2))")
    #expect(result.timesHandled.count == 10_000)
    #expect(Set(result.timesHandled.values) == [1])
  }

  /// The server answers only once as many requests are in flight as may be, and counts them.
  @Test(arguments: [(cap: 128, multiplexes: false, made: 30), (4, false, 4), (1, false, 1), (128, true, 1)])
  func postsShareConnectionsByChoiceOrWhereRefusalsAreReported(
    setting: (cap: Int, multiplexes: Bool, made: Int)
  ) async throws {
    let atOnce = setting.multiplexes || CurlLibrary.version.tracesFrames ? 30 : setting.made
    let (arrived, open, most) = (Shared(0), Shared(0), Shared(0))
    let end = ContinuousClock.now + .seconds(10)
    let server = try ScriptedServer { _, peer in
      most.update { [count = open.increment()] in $0 = max($0, count) }
      arrived.increment()
      while arrived.value < atOnce, .now < end { peer.pause(0.01) }
      open.update { $0 -= 1 }
      peer.respond()
    }
    let options = Fixtures.trusting.with { $0.connection.multiplexesAllMethods = setting.multiplexes }
    let transport = CurlTransport(options: options, maxConnectionsPerHost: setting.cap)
    let controller = Controller(defaultServerUrl: server.secureURL, transport: transport)
    _ = try await controller.visit(at: RealServer.secure.url)
    try await concurrently(30) { _ in try await controller.load(raw(method: .post)) }
    #expect(transport.statistics.connectionsMade == setting.made)
    #expect(most.value == atOnce)
  }

  @Test func aGetSharesWithPostsOnlyAtTheCap() async throws {
    for (cap, made) in [(2, 2), (3, 3)] {
      let held = try ScriptedServer.silent()
      let transport = CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: cap)
      let controller = Controller(transport: transport)
      let posts = (0..<2).map { _ in
        Task { try await controller.load(raw(at: held.secureURL, method: .post)) }
      }
      try await eventually { held.requests.count == 2 }
      _ = try await controller.visit(at: RealServer.secure.url, .init(timeouts: Timeouts(queue: .seconds(2))))
      #expect(transport.statistics.connectionsMade == made)
      for post in posts { post.cancel() }
    }
  }

  @Test func oneHTTP1ConnectionDoesNotMakeAHostsPostsShare() async throws {
    let held = try ScriptedServer.silent()
    let relay = try ScriptedServer.relay { $0 == 2 ? .secureHTTP1 : .secure }
    let transport = CurlTransport(options: Fixtures.trusting)
    let controller = Controller(
      defaultServerUrl: URL(string: "\(relay.relayURL)/via/\(held.port)/"), transport: transport)
    // A GET holds the first connection, which the POSTs after the second must not join.
    var posts: [Task<Data, any Error>] = []
    for count in 1...4 {
      posts.append(Task { try await controller.load(raw(method: count == 1 ? .get : .post)) })
      try await eventually { held.requests.count == count }
    }
    #expect(relay.connectionCount == 4)
    for post in posts { post.cancel() }
  }

  @Test(arguments: [1, 4]) func postsAndGetsTogetherOpenNoMoreThanTheCap(cap: Int) async throws {
    let relay = try ScriptedServer.relay { _ in .secure }
    let controller = Controller(
      defaultServerUrl: relay.relayURL,
      transport: CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: cap))
    try await concurrently(8) { worker in
      var random = SeededRandom(seed: UInt64(worker))
      for _ in 0..<150 {
        try await controller.load(raw("echo/a", method: random.pick([.get, .post])))
        if random.int(0..<2) == 0 { try await pause(0.003) }
      }
    }
    try await eventually("the host to have no more than its cap", within: 2) { relay.openCount <= cap }
  }

  @Test func postsAndGetsInTurnUseOneConnection() async throws {
    let transport = CurlTransport(options: Fixtures.trusting)
    let controller = Controller(defaultServerUrl: RealServer.secure.url, transport: transport)
    for method in [EndpointHttpMethod.get, .post, .get, .patch, .post] {
      try await controller.load(raw("echo/a", method: method))
    }
    #expect(transport.statistics.connectionsMade == 1)
  }

  @Test func postsLeaveTheDaemonItsDescriptors() async throws {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.2)
      peer.respond()
    }
    await #expect(processExitsWith: .success) { [url = server.secureURL as URL] in
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 64)
      let controller = client(url, Fixtures.trusting)
      try await concurrently(100) { _ in try await controller.load(raw(method: .post)) }
    }
    #expect(server.requests.count == 100)
  }

  /// Before libcurl 8.3 nothing proves a refusal on a reused connection, as docs/reference/libcurl.md states.
  @Test(arguments: [false, true]) func aRefusalOnAWarmConnectionIsRepeatedIfItCanBeProven(byGoAway: Bool)
    async throws
  {
    let server = try ScriptedServer.http2 { stream, connection, peer in
      guard connection == 1 && stream > 1 else {
        _ = peer.write(Frame.ok(stream, isLast: true))
        return
      }
      peer.write(byGoAway ? Frame.goAway(after: 1, .none) : Frame.reset(stream, .refusedStream))
    }
    let controller = client(server.http2URL, Fixtures.trusting)
    try await controller.load(raw())
    let post = raw(method: .post, body: Data(count: 10))
    if CurlLibrary.version.tracesFrames {
      try await controller.load(post)
    } else {
      #expect(
        try await failure { try await controller.load(post) }.description.contains("outcome is unknown"))
    }
  }

  @Test func aPostThatIsRefusedForGoodWasNotSent() async throws {
    let server = try ScriptedServer.http2 { stream, _, peer in peer.write(Frame.reset(stream, .refusedStream))
    }
    let error = try await expectFailure(
      .notResponding, raw(at: server.http2URL, method: .post, Fixtures.trusting))
    #expect(!error.requestWasSent)
    #expect(server.connectionCount <= 12)
  }
}
