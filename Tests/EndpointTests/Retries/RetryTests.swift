import Endpoint
import TestSupport
import TestTraits
import Testing

/// A clock whose sleeps take no time.
struct JumpingClock: Clock {
  let sleeps = Shared<[Duration]>()
  private let start = ContinuousClock.now

  var now: ContinuousClock.Instant { start + sleeps.value.reduce(.zero, +) }
  var minimumResolution: Duration { .zero }

  func sleep(until deadline: ContinuousClock.Instant, tolerance: Duration?) async throws {
    sleeps.append(deadline - now)
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RetryTests {
  let clock = JumpingClock()

  func retrying(
    _ url: URL, _ policy: RetryPolicy = RetryPolicy(), options: TransferOptions = TransferOptions(),
    log: LogEntryHandler? = nil
  ) -> Controller {
    Controller(
      defaultServerUrl: url, transport: CurlTransport(options: options).retrying(policy, clock: clock),
      log: log)
  }

  func failingOnce(_ status: Int, _ headers: HeaderFields = [:]) throws -> ScriptedServer {
    try ScriptedServer { request, peer in peer.respond(request.number == 1 ? status : 200, headers) }
  }

  @Test(arguments: [408, 429, 502, 503, 504, 400, 401, 404, 500, 501]) func onlyTransientStatusesAreRetried(
    status: Int
  ) async throws {
    let server = try failingOnce(status)
    let succeeded = (try? await retrying(server.url).load(raw())) != nil
    #expect(
      succeeded == [408, 429, 502, 503, 504].contains(status) && server.requests.count == (succeeded ? 2 : 1))
  }

  @Test func threeAttemptsBackOffAndPostOneEvent() async throws {
    let log = Shared<[LogEntry]>()
    try await expectFailure(
      .notResponding, raw(method: .post), by: retrying(try ScriptedServer.deadURL(), log: log.append))
    #expect(log.value.map(\.attempt) == [1, 2, 3] && clock.sleeps.value.count == 2)
    #expect(
      (.milliseconds(125)...(.milliseconds(250))).contains(clock.sleeps.value[0])
        && (.milliseconds(250)...(.milliseconds(500))).contains(clock.sleeps.value[1]))
  }

  @Test(arguments: [false, true]) func aPostThatLeftIsRetriedOnlyIfMarkedSafe(answers: Bool) async throws {
    let server = try ScriptedServer { _, peer in if answers { peer.respond(503) } else { peer.close() } }
    let cases = [
      (raw(method: .post), 1), (raw(method: .patch), 1),
      (raw(method: .post, headers: ["idempotency-key": "k"]), 3),
      (raw(method: .post, .init(isSafeToRepeat: true)), 3), (raw(method: .delete), 3),
      (raw(.init(isSafeToRepeat: false)), 1),
    ]
    for (endpoint, attempts) in cases {
      let before = server.requests.count
      await #expect(throws: (any Error).self) { try await retrying(server.url).load(endpoint) }
      #expect(server.requests.count - before == attempts)
    }
  }

  @Test func aFinalErrorRemembersThatAnEarlierAttemptLeft() async throws {
    let holder = Shared<ScriptedServer?>(nil)
    holder.value = try ScriptedServer { _, _ in holder.value?.stop() }
    let error = try await expectFailure(.notResponding, raw(), by: retrying(try #require(holder.value?.url)))
    #expect(error.curlCode == 7 && error.requestWasSent)
    holder.value = nil
  }

  @Test(arguments: [
    "2", "2.0", "Mon, 01 Jan 2024 00:00:02 GMT", "Monday, 01-Jan-24 00:00:02 GMT", "mon jan  1 00:00:02 2024",
  ])
  func retryAfterIsWaitedFor(value: String) async throws {
    let server = try failingOnce(429, ["retry-after": value, "Date": "Mon, 01 Jan 2024 00:00:00 GMT"])
    try await retrying(server.url).load(raw())
    #expect(clock.sleeps.value == [.seconds(2)])
  }

  @Test(arguments: ["soon", "-5", "", "0"]) func aUselessRetryAfterFallsBackToBackoff(value: String)
    async throws
  {
    let server = try failingOnce(503, ["Retry-After": value])
    try await retrying(server.url).load(raw())
    #expect(
      clock.sleeps.value.allSatisfy { $0 > .zero && $0 <= .milliseconds(250) } && server.requests.count == 2)
  }

  @Test(arguments: [("2", 1), ("61", 3000), (String(repeating: "9", count: 400), 3000)])
  func aWaitThatIsTooLongReturnsTheResponseAtOnce(value: String, total: Int) async throws {
    let server = try failingOnce(503, ["Retry-After": value])
    let controller = retrying(server.url, options: .init(timeouts: Timeouts(total: .seconds(total))))
    #expect(
      try await failure(as: Rejected.self) { try await controller.load(raw()) }.statusCode == 503
        && clock.sleeps.value.isEmpty)
  }

  @Test func totalSpansRetries() async throws {
    let server = try ScriptedServer.silent()
    let controller = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport().retrying(RetryPolicy(maxAttempts: 50, initialDelay: .zero)))
    let error = try await expectFailure(
      .notResponding,
      raw(.init(timeouts: Timeouts(firstByte: .milliseconds(2100), total: .seconds(4)))), by: controller)
    #expect(error.description.contains("within 4 s in total, with attempt 2 "))
    #expect(error.timeout == .total && server.requests.count == 2)
  }

  @Test(arguments: [TransportError.Kind.cancelled, .shutDown]) func aWaitEnds(by kind: TransportError.Kind)
    async throws
  {
    let (server, log) = (try failingOnce(503, ["Retry-After": "59"]), Shared<[LogEntry]>())
    let transport = CurlTransport(log: log.append)
    let stack = transport.authorizing(origin: server.url) { AccessToken("t") }.retrying()
    let task = Task { try await Controller(transport: stack).load(raw(at: server.url)) }
    try await eventually { log.value.count == 1 }
    if kind == .cancelled { task.cancel() } else { await transport.shutdown(gracePeriod: Timeouts.never) }
    #expect(try await failure { try await task.value }.kind == kind && server.requests.count == 1)
  }

  @Test func theBudgetStopsAStormAtOneOrigin() async throws {
    let (broken, flaky) = (try ScriptedServer.json(status: 503), try failingOnce(503))
    let controller = retrying(broken.url, RetryPolicy(budget: .init(burst: 4, ratio: 0.25)))
    for _ in 0..<41 { _ = try? await controller.load(raw()) }
    #expect(broken.requests.count == 41 + 4 + 10)
    try await controller.load(raw(at: flaky.url))
  }

  @Test func aRetriedDownloadResumes() async throws {
    let (files, file) = (try FileServer(SeededRandom.bytes(100_000)), try Fixtures.newFolder() / "file")
    files.state.update { $0.cutAfter = 60_000 }
    #expect(
      try await retrying(files.url).load(FileDownloadEndpoint(destination: file)).contents
        == files.state.value.body)
    #expect(files.starts == [nil, 60_000])
  }

  @Test func aStreamIsRetriedUntilItOpens() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number == 1 ? 503 : 200, body: "\(request.number)".bytes)
    }
    #expect(try await retrying(server.url).stream(raw()).lines.all() == ["2"])
  }

  @Test func theLargestAttemptNumberDoesNotTrap() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond([401, 503, 200][min(request.number, 3) - 1])
    }
    let transport = CurlTransport().authorizing(origin: server.url) { AccessToken("t") }.retrying(
      RetryPolicy(initialDelay: .zero))
    var request = TransportRequest(url: try RequestURL(server.url))
    request.attempt = .max
    #expect(try await transport.send(request).statusCode == 200)
  }

  @Test func anErrorSaysHowManyAttemptsWereMadeAndWhyTheyStopped() async throws {
    func text(
      _ statuses: [Int], _ policy: RetryPolicy = RetryPolicy(initialDelay: .zero),
      _ endpoint: Endpoint<Data> = raw(), retryAfter: String = "0"
    ) async throws -> String {
      let server = try ScriptedServer { request, peer in
        let status = statuses[min(request.number, statuses.count) - 1]
        if status == 0 {
          peer.reset()
        } else {
          peer.respond(status, ["Retry-After": retryAfter, "Connection": "close"])
        }
      }
      let controller = Controller(defaultServerUrl: server.url, transport: CurlTransport().retrying(policy))
      return "\(try await failure(as: (any Error).self) { try await controller.load(endpoint) })"
    }
    #expect(try await text([404]).hasSuffix("answered 404"))
    #expect(
      try await text([503]).hasSuffix(
        "answered 503. Stopped after 3 attempts: RetryPolicy.maxAttempts allows no more."))
    #expect(
      try await text([0]).hasSuffix(". Stopped after 3 attempts: RetryPolicy.maxAttempts allows no more."))
    #expect(try await text([503, 404]).hasSuffix("2 attempts: this failure is not one to retry."))
    #expect(
      try await text([503], RetryPolicy(), raw(method: .post)).contains(
        "1 attempt: the server may have acted on the POST"))
    #expect(try await text([429], retryAfter: "90").contains("1 attempt: the server asks for a wait of 90 s"))
    #expect(
      try await text(
        [429], RetryPolicy(), raw(.init(timeouts: Timeouts(total: .seconds(20)))), retryAfter: "30"
      ).contains("Timeouts.total leaves no time"))
    #expect(
      try await text([503], RetryPolicy(initialDelay: .zero, budget: .init(burst: 1, ratio: 0))).contains(
        "2 attempts: the origin's RetryPolicy.budget"))
  }
}
