import Endpoint
import TestSupport
import TestTraits
import Testing

/// The ways in which real APIs announce a rate limit.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct AnnouncedLimitTests {
  /// The server's clock reads 1700000000, years away from ours.
  static let date = "Tue, 14 Nov 2023 22:13:20 GMT"
  static let limits: [(Int, [String: String])] = [
    (403, ["retry-after": "7"]), (403, ["x-ratelimit-remaining": "0", "x-ratelimit-reset": "1700000007"]),
    (429, ["retry-after-ms": "7000", "retry-after": "8"]), (429, ["Retry-After": "1700000007"]),
    (429, ["Retry-After": "1700000007000"]), (429, ["X-Rate-Limit-Reset": "1700000007"]),
    (429, ["X-RateLimit-Reset": "2023-11-14T22:13:27Z"]),
    (429, ["X-RateLimit-Reset-After": "7.0", "X-RateLimit-Reset": "1700000009"]),
    (429, ["RateLimit-Remaining": "0", "RateLimit-Reset": "7"]),
    (429, ["RateLimit": #""day";r=900;t=50000, "minute";r=0;t=7"#]),
    (429, ["RateLimit": "limit=10, remaining=0, reset=7"]),
    (403, ["RateLimit-Remaining": "0;w=21600", "RateLimit-Reset": "7"]),
    (429, ["X-RateLimit-Remaining": "0, 14000", "X-RateLimit-Reset": "7, 1419704"]),
    (
      429,
      [
        "x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "7s",
        "x-ratelimit-remaining-tokens": "9", "x-ratelimit-reset-tokens": "6m0s",
      ]
    ),
  ]
  let clock = JumpingClock()

  func refusingOnce(_ status: Int, _ headers: [String: String]) throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      var fields: HeaderFields = ["Date": Self.date]
      for (name, value) in headers { fields.add(name, value) }
      request.number == 1 ? peer.respond(status, fields) : peer.respond()
    }
  }

  @Test(arguments: limits) func aRetryWaitsAsLongAsItWasAsked(status: Int, headers: [String: String])
    async throws
  {
    let server = try refusingOnce(status, headers)
    try await Controller(transport: CurlTransport().retrying(clock: clock)).load(raw(at: server.url))
    #expect(clock.sleeps.value == [.seconds(7)])
  }

  @Test(arguments: limits) func theOriginIsHeld(status: Int, headers: [String: String]) async throws {
    let server = try refusingOnce(status, headers)
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport().rateLimited(perSecond: 1000))
    #expect(try await failure(as: Rejected.self) { try await api.load(raw()) }.statusCode == status)
    let error = try await failure { try await api.load(raw(.init(timeouts: Timeouts(queue: .seconds(2))))) }
    #expect(error.description.contains(/waiting for [5-7]/))
    #expect(server.requests.count == 1)
  }

  @Test(arguments: [
    (403, ["x-ratelimit-remaining": "4999", "x-ratelimit-reset": "1700003000"]),
    (403, ["x-ratelimit-reset": "1700003000"]), (404, ["retry-after": "7"]),
    (403, ["x-ratelimit-remaining": "-1", "x-ratelimit-reset": "3000"]),
    (403, ["RateLimit-Remaining": "76;w=21600", "RateLimit-Reset": "3000"]),
  ])
  func anotherRefusalIsFinalAndHoldsNothing(status: Int, headers: [String: String]) async throws {
    let server = try refusingOnce(status, headers)
    let api = Controller(
      defaultServerUrl: server.url, transport: CurlTransport().rateLimited(perSecond: 1000).retrying())
    #expect(try await failure(as: Rejected.self) { try await api.load(raw()) }.statusCode == status)
    try await api.load(raw(.init(timeouts: Timeouts(queue: .seconds(2)))))
  }

  @Test func aPOSTFollowsTheRuleFor429() async throws {
    for repeats in [false, true] {
      let server = try refusingOnce(403, ["retry-after": "1"])
      let transport = CurlTransport().retrying(RetryPolicy(repeatsAfterRateLimit: repeats), clock: clock)
      _ = try? await Controller(transport: transport).load(raw(at: server.url, method: .post))
      #expect(server.requests.count == (repeats ? 2 : 1))
    }
  }

  @Test func noHeaderGivesAWaitOutsideItsBounds() {
    var random = SeededRandom(seed: 27)
    let pieces = ["0", "7", "1700000007", "99999999999999999999", ".", "-", "e9", "nan", " ", "\u{301}"]
    for _ in 0..<2000 {
      let text = (0..<random.int(1..<5)).map { _ in random.pick(pieces) }.joined()
      let headers: HeaderFields = [random.pick(["Retry-After", "Retry-After-Ms"]): text]
      #expect(
        (0...3600 * .second).contains(HeaderFields.obeyedWait(ofSeconds: headers.retryAfter(now: .now))))
    }
  }
}
