import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RateLimitTests {
  let clock = JumpingClock()

  @Test(arguments: [false, true]) func aBurstGoesAtOnceAndEachOriginHasItsOwnPace(isAboveUsersDecorator: Bool)
    async throws
  {
    let servers = [try ScriptedServer.json(), try ScriptedServer.json()]
    let engine = CurlTransport()
    let base: any HTTPTransport =
      isAboveUsersDecorator ? Decorating(engine) { try await $1.send(TransportRequest(url: $0.url)) } : engine
    let api = Controller(transport: base.rateLimited(perSecond: 2, burst: 3, clock: clock))
    for server in servers { for _ in 1...3 { try await api.load(raw(at: server.url)) } }
    #expect(clock.sleeps.value.isEmpty)
    for _ in 1...2 { try await api.load(raw(at: servers[0].url)) }
    #expect(clock.sleeps.value == [.seconds(0.5), .seconds(0.5)])
    #expect(engine.statistics.rateLimitWaits == 2)
  }

  @Test func eachRedirectCounts() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number < 3 ? 302 : 200, ["Location": "/next"])
    }
    try await Controller(transport: CurlTransport().rateLimited(perSecond: 1, clock: clock)).load(
      raw(at: server.url))
    #expect(clock.sleeps.value == [.seconds(1), .seconds(1)])
  }

  @Test func requestsLeaveInOrderAndACancelledOneGivesUpItsTurn() async throws {
    let (server, engine) = (try ScriptedServer.json(), CurlTransport())
    let api = Controller(defaultServerUrl: server.url, transport: engine.rateLimited(perSecond: 3))
    try await api.load(raw("0"))
    var tasks: [Task<Data, any Error>] = []
    for number in 1...5 {
      tasks.append(Task { try await api.load(raw("\(number)")) })
      try await eventually { engine.statistics.rateLimitWaits == number || server.requests.count > number }
    }
    tasks.remove(at: 3).cancel()
    for task in tasks { _ = try await task.value }
    #expect(server.requests.map(\.target) == ["/0", "/1", "/2", "/3", "/5"])
  }

  @Test func aWaitThatPassesALimitFailsAtOnceAndAShutdownEndsTheOthers() async throws {
    let (server, engine) = (try ScriptedServer.json(), CurlTransport())
    let api = Controller(defaultServerUrl: server.url, transport: engine.rateLimited(perSecond: 0.01))
    try await api.load(raw())
    for (timeouts, phase) in [
      (Timeouts(total: .seconds(50)), Timeouts.Phase.total), (Timeouts(queue: .zero), .queue),
    ] {
      let error = try await expectFailure(.resources, raw(TransferOptions(timeouts: timeouts)), by: api)
      #expect(error.timeout == phase)
      #expect(!error.requestWasSent)
    }
    let waiting = (1...2).map { _ in Task { try await failure { try await api.load(raw()) }.kind } }
    try await eventually { engine.statistics.rateLimitWaits == 2 }
    await engine.shutdown()
    for task in waiting { #expect(try await task.value == .shutDown) }
  }

  @Test func a429HoldsAllRequestsAndItsRetrySpendsNoBudget() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number % 2 == 1 ? 429 : 200, ["Retry-After": "30"])
    }
    let (engine, entries) = (CurlTransport(), Shared<[String]>())
    let limited = engine.rateLimited(perSecond: 1000, burst: 100, clock: clock)
    let api = Controller(defaultServerUrl: server.url, transport: limited) { entries.append($0.message) }
    _ = try await failure(as: Rejected.self) { try await api.load(raw()) }
    let error = try await expectFailure(
      .resources, raw(TransferOptions(timeouts: Timeouts(total: .seconds(5)))), by: api)
    #expect(error.description.contains("Retry-After"))
    try await api.load(raw("other"))
    #expect(clock.sleeps.value == [.seconds(30)])
    #expect(engine.statistics.rateLimitHolds == 1)
    #expect(entries.value.contains { $0.contains("wait for 30 s") })
    let penniless = RetryPolicy(budget: .init(burst: 0, ratio: 0))
    try await Controller(transport: limited.retrying(penniless, clock: clock)).load(raw(at: server.url))
  }

  @Test func aPolicyRepeatsARefusedPOSTButNotOneWhoseOutcomeIsUnknown() async throws {
    let server = try ScriptedServer { request, peer in
      switch request.target {
      case "/lost": peer.close()
      case "/busy": peer.respond(503)
      case "/moved": peer.respond(303, ["Location": "/always"])
      default: peer.respond(request.number == 1 || request.target == "/always" ? 429 : 200)
      }
    }
    let policy = try RetryPolicy(environment: ["RETRY_REPEATS_AFTER_RATE_LIMIT": "yes"], prefix: "")
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport().retrying(policy, clock: clock))
    try await api.load(raw("refused", method: .post))
    for path in ["lost", "busy", "moved"] {
      await #expect(throws: (any Error).self) { try await api.load(raw(path, method: .post)) }
    }
    #expect(server.requests.map(\.target) == ["/refused", "/refused", "/lost", "/busy", "/moved", "/always"])
  }

  @Test func aTokenThatExpiresInTheLineIsReplacedAndCostsNoTurn() async throws {
    let (server, asked) = (try ScriptedServer.json(), Shared(0))
    let api = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport().rateLimited(perSecond: 1).authorizing(origin: server.url) {
        let number = asked.increment()
        return AccessToken("t\(number)", expiresIn: .seconds(number == 1 ? 0.7 : 600))
      })
    try await concurrently(3) { _ in try await api.load(raw()) }
    #expect(server.requests.map { $0.headers["Authorization"] } == ["Bearer t1", "Bearer t2", "Bearer t2"])
  }

  @Test func noWindowEverHoldsMoreThanTheRateAndTheBurst() {
    var random = SeededRandom(seed: 16)
    for _ in 0..<100 {
      let (rate, burst) = (random.pick([1e-9, 0.5, 20, 150]), random.pick([1, 2, 7]))
      var pace = Pace(perSecond: rate, burst: burst)
      var times: [Nanoseconds] = [1]
      while times.count < 40, pace.dueTime < 1 << 61 {
        times.append(
          max(
            times[times.count - 1] + Nanoseconds(random.pick([0, 0, 0, random.int(0..<300_000_000)])),
            pace.dueTime))
        pace.spend(at: times[times.count - 1], hasWaited: true)
      }
      for last in 1..<times.count {
        #expect(
          (1...last).allSatisfy {
            Double(last - $0 + 1 - burst) <= (times[last] - times[$0]).inSeconds * rate + 1e-6
          })
      }
    }
  }
}
