import Endpoint
import EndpointsTesting
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TestClockTests {
  func api(
    _ transport: any HTTPTransport, _ timeouts: Timeouts = Timeouts(),
    credentials: EndpointCredentials? = nil,
    retry: RetryPolicy? = nil
  ) throws -> EndpointClient {
    try EndpointClient(
      baseURL: "https://a.test", options: TransferOptions(timeouts: timeouts), credentials: credentials,
      retry: retry,
      transport: transport)
  }

  @Test func aRetryWaitsUntilTheClockIsMoved() async throws {
    let clock = TestClock()
    let server = TestTransporter(
      replies: [.response(503, headers: ["Retry-After": "3"]), .response()], clock: clock)
    let api = try api(server, retry: RetryPolicy())
    let call = Task { try await api.get("a") }
    try await clock.waitForSleepers()
    clock.advance(by: .milliseconds(2999))
    try await clock.waitForSleepers()
    #expect(server.requests.count == 1)
    clock.advance(by: .milliseconds(1))
    try await call.value
    #expect(server.requests.count == 2)
  }

  @Test func pacingRunsOnIt() async throws {
    let clock = TestClock(skipsWaits: true)
    let server = TestTransporter(clock: clock)
    let times = Shared<[Duration]>()
    server.on(.get, "/a") { _ in
      times.append(clock.elapsed)
      return .response()
    }
    let api = try api(server.rateLimited(perSecond: 0.1))
    for _ in 0..<3 { try await api.get("a") }
    #expect(times.value.map { ($0 / .seconds(1)).rounded() } == [0, 10, 20])
  }

  @Test func overlappingWaitsAreSkippedTogether() async throws {
    let clock = TestClock(skipsWaits: true)
    let server = TestTransporter(clock: clock)
    server.on(.get, "/a", reply: .response().delayed(by: .seconds(5)))
    let api = try api(server)
    try await concurrently(20) { _ in try await api.get("a") }
    // On a busy machine a call may begin after a jump.
    #expect((.seconds(5) ... .seconds(20)).contains(clock.elapsed))
  }

  @Test func aTokenAgesOnIt() async throws {
    let (clock, fetches) = (TestClock(), Shared(0))
    let server = TestTransporter(clock: clock)
    server.on(.get, "/a", reply: .response())
    let api = try api(
      server, credentials: .token { AccessToken("t\(fetches.increment())", expiresIn: .seconds(3600)) })
    for step in [0, 3000, 601] {
      clock.advance(by: .seconds(step))
      try await api.get("a")
    }
    #expect(server.requests.map { $0.headers["Authorization"] } == ["Bearer t1", "Bearer t1", "Bearer t2"])
  }

  @Test func eachLimitRunsOutOnIt() async throws {
    let slow = ScriptedReply.stream(["a".bytes, "b".bytes, "c".bytes], interval: .seconds(40))
    let cases: [(ScriptedReply, Timeouts, Timeouts.Phase, Int)] = [
      (.response().delayed(by: .never), Timeouts(), .firstByte, 60),
      (.response().delayed(by: .seconds(9)), Timeouts(total: .seconds(5)), .total, 5),
      (slow, Timeouts(idle: .seconds(30)), .idle, 30), (slow, Timeouts(total: .seconds(70)), .total, 70),
    ]
    for (reply, timeouts, phase, seconds) in cases {
      let clock = TestClock()
      let api = try api(TestTransporter(replies: [reply], clock: clock), timeouts)
      let call = Task { try await api.get("a") }
      for _ in 0..<seconds {
        try await clock.waitForSleepers()
        clock.advance(by: .seconds(1))
      }
      #expect(try await failure { try await call.value }.timeout == phase)
    }
  }

  @Test func totalCountsEachAttemptAndEachWait() async throws {
    let clock = TestClock(skipsWaits: true)
    let server = TestTransporter(clock: clock)
    server.on(.get, "/a", reply: .response(503, headers: ["Retry-After": "4"]).delayed(by: .seconds(3)))
    let api = try api(server, Timeouts(total: .seconds(13)), retry: RetryPolicy(maxAttempts: 9))
    let error = await #expect(throws: (any Error).self) { try await api.get("a") }
    #expect(
      "\(try #require(error))".hasSuffix(
        "Stopped after 2 attempts: Timeouts.total leaves no time for another."))
    #expect(clock.elapsed == .seconds(10))
  }

  @Test func realTimeCountsForNothing() async throws {
    let server = TestTransporter(clock: TestClock())
    server.on(.get, "/a") { _ in
      try await pause(0.05)
      return .response()
    }
    let slowToken = EndpointCredentials.token {
      try await pause(0.05)
      return AccessToken("t")
    }
    try await api(
      server, Timeouts(firstByte: .milliseconds(1), total: .milliseconds(1)), credentials: slowToken
    ).get("a")
  }

  @Test func aSlowTokenSourceTimesOutOnIt() async throws {
    let clock = TestClock(skipsWaits: true)
    let source = EndpointCredentials.token {
      try await pause(0.05)
      try await clock.sleep(for: .seconds(3600))
      return AccessToken("t")
    }
    let api = try api(TestTransporter(clock: clock), credentials: source)
    #expect(try await failure { try await api.get("a") }.description.hasSuffix("gave nothing within 30 s"))
  }

  @Test func aSleepCanBeCancelled() async throws {
    let clock = TestClock()
    let api = try api(TestTransporter(replies: [.response().delayed(by: .seconds(1))], clock: clock))
    let (sleep, call) = (Task { try await clock.sleep(for: .seconds(1)) }, Task { try await api.get("a") })
    try await clock.waitForSleepers(2)
    sleep.cancel()
    call.cancel()
    await #expect(throws: CancellationError.self) { try await sleep.value }
    #expect(try await failure { try await call.value }.kind == .cancelled)
  }
}
