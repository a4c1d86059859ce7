import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TimeoutTests {
  static let short = Duration.milliseconds(150)

  /// A timer may be late on a busy machine, but never early. scripts/bench measures how late.
  @discardableResult
  func expectTimeout(
    _ phase: Timeouts.Phase, _ endpoint: Endpoint<Data>, kind: TransportError.Kind = .notResponding,
    by controller: Controller = client(), sourceLocation: SourceLocation = #_sourceLocation
  ) async throws -> TransportError {
    let start = ContinuousClock.now
    let error = try await expectFailure(kind, endpoint, by: controller, sourceLocation: sourceLocation)
    #expect(error.timeout == phase && .now - start >= Self.short, "\(error)", sourceLocation: sourceLocation)
    return error
  }

  func dripping(count: Int) throws -> ScriptedServer {
    try ScriptedServer { _, peer in
      peer.writeHead(length: count)
      for _ in 0..<count where peer.write("x") { peer.pause(0.02) }
    }
  }

  @Test func firstByteStartsOnceTheRequestIsSent() async throws {
    let server = try ScriptedServer.json()
    let chunks = AsyncStream(unfolding: { [count = Shared(0)] in
      try? await pause(0.1)
      return count.increment() <= 6 ? Data([1]) : nil
    })
    try await client(server.url).load(
      raw(method: .post, upload: .stream(chunks), .init(timeouts: Timeouts(firstByte: .milliseconds(400)))))
    #expect(server.requests.first?.body.count == 6)
  }

  @Test func idleCountsSilenceAndNotLength() async throws {
    let stalling = try ScriptedServer { _, peer in
      peer.writeHead(length: 10)
      peer.write("half")
      peer.hang()
    }
    #expect(
      try await expectTimeout(.idle, raw(at: stalling.url, .init(timeouts: Timeouts(idle: Self.short))))
        .metrics?.bytesReceived == 4)
    let steady = try dripping(count: 40)
    #expect(
      try await client(steady.url).load(raw(.init(timeouts: Timeouts(idle: .milliseconds(500))))).count == 40)
  }

  @Test func aStalledUploadIsIdle() async throws {
    let server = try ScriptedServer(readsBodies: false) { _, peer in peer.freeze() }
    let error = try await expectTimeout(
      .idle,
      raw(
        at: server.url, method: .put, body: Data(count: 40 << 20), .init(timeouts: Timeouts(idle: Self.short))
      ))
    #expect(error.description.contains("nothing was sent"))
  }

  @Test func totalEndsADrip() async throws {
    let server = try dripping(count: 10_000)
    try await expectTimeout(.total, raw(at: server.url, .init(timeouts: Timeouts(total: Self.short))))
  }

  @Test func totalSpansRedirects() async throws {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.06)
      peer.respond(302, ["Location": "/"])
    }
    try await expectTimeout(.total, raw(at: server.url, .init(timeouts: Timeouts(total: Self.short))))
  }

  @Test func timeInTheQueueIsNotTheServersFault() async throws {
    let server = try ScriptedServer.silent()
    let controller = Controller(
      defaultServerUrl: server.url, transport: CurlTransport(maxConnectionsPerHost: 1))
    let holder = Task { try await controller.load(raw()) }
    try await eventually { server.requests.count == 1 }
    let queued = try await expectTimeout(
      .queue, raw(.init(timeouts: Timeouts(queue: Self.short, connect: .milliseconds(10)))), kind: .resources,
      by: controller)
    try await expectTimeout(
      .total, raw(.init(timeouts: Timeouts(total: Self.short))), kind: .resources, by: controller)
    #expect(
      try await expectFailure(.resources, raw(.init(timeouts: Timeouts(queue: .zero))), by: controller)
        .timeout == .queue)
    #expect(!queued.requestWasSent && server.connectionCount == 1)
    holder.cancel()
  }

  @Test func aMinimumRateEndsADrip() async throws {
    let (slow, steady) = (try dripping(count: 10_000), try dripping(count: 40))
    try await expectTimeout(
      .minimumRate, raw(at: slow.url, .init(minimumRate: MinimumRate(bytesPerSecond: 1000, over: Self.short)))
    )
    #expect(
      try await client(steady.url).load(
        raw(.init(minimumRate: MinimumRate(bytesPerSecond: 2, over: .milliseconds(400))))
      ).count == 40)
  }

  @Test(arguments: [Duration.zero, .seconds(-1)]) func aTotalOfZeroIsAMistakeAlsoWhereALoadWouldWait(
    total: Duration
  ) async throws {
    let server = try ScriptedServer.silent()
    let transports: [any HTTPTransport] = [
      CurlTransport().authorizing(origin: server.url) {
        try await Task.sleep(for: .seconds(5))
        return AccessToken("late")
      },
      CurlTransport().rateLimited(perSecond: 0.1, burst: 1), CurlTransport(cache: .memory(maxBytes: 1 << 20)),
    ]
    for (index, transport) in transports.enumerated() {
      let controller = Controller(defaultServerUrl: server.url, transport: transport)
      // The first load takes the rate's only turn, or is the one that the cache would wait for.
      let holder = Task { if index > 0 { try await controller.load(raw()) } }
      defer { holder.cancel() }
      try await eventually { server.requests.count == index }
      let error = try await expectFailure(
        .invalidRequest, raw(.init(timeouts: Timeouts(total: total))), by: controller)
      #expect(error.timeout == .total)
    }
  }

  @Test(arguments: [Duration.zero, .seconds(-1), .seconds(Int64.min)]) func aLimitOfZeroOrLessSendsNothing(
    limit: Duration
  ) async throws {
    let server = try ScriptedServer.json()
    let cases: [Timeouts.Phase: Timeouts] = [
      .resolve: Timeouts(resolve: limit), .connect: Timeouts(connect: limit),
      .tlsHandshake: Timeouts(tlsHandshake: limit),
      .firstByte: Timeouts(firstByte: limit), .idle: Timeouts(idle: limit), .total: Timeouts(total: limit),
    ]
    for (phase, timeouts) in cases {
      #expect(
        try await expectFailure(.invalidRequest, raw(at: server.url, .init(timeouts: timeouts))).timeout
          == phase)
    }
    #expect(server.connectionCount == 0)
    try await client(server.url).load(raw(.init(timeouts: Timeouts(queue: limit))))
  }

  @Test func theClockNamesTheLimitThatRanOutFirst() throws {
    let limits = try PhaseLimits(Timeouts(connect: .nanoseconds(10), idle: .nanoseconds(5)))
    var clock = PhaseClock(limits: limits, deadline: 100, now: 0)
    clock.enter(.connecting, at: 2)
    #expect(
      clock.nextCheck == 12 && clock.expiredPhase(at: 11) == nil && clock.expiredPhase(at: 500) == .connect)
    clock.enter(.receiving, at: 8)
    clock.noteBytes(1, at: 12)
    #expect(
      clock.expiredPhase(at: 16) == nil && clock.expiredPhase(at: 17) == .idle && clock.spans.connect == 6)
    clock.setPaused(true, at: 13)
    #expect(clock.expiredPhase(at: 99) == nil && clock.expiredPhase(at: 100) == .total)
  }
}
