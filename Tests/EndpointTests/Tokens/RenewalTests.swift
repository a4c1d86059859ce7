import Endpoint
import TestSupport
import TestTraits
import Testing

/// A source that fails, and a token that expires on the way.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RenewalTests {
  struct Broken: Error {}

  @Test func aFailingSourceIsLeftAloneForAGrowingTime() async throws {
    let (server, clock, asked, isBroken) = (
      try ScriptedServer.json(), JumpingClock(), Shared(0), Shared(true)
    )
    let engine = CurlTransport()
    let api = Controller(
      defaultServerUrl: server.url,
      transport: engine.authorizing(origin: server.url, clock: clock) {
        asked.increment()
        if isBroken.value { throw Broken() }
        return AccessToken("t")
      })
    for (wait, expected) in [(0, 2), (0.1, 3), (0.1, 3), (0.1, 4), (0.4, 5)] {
      try await clock.sleep(for: .seconds(wait))
      for _ in 1...20 { _ = try await failure(as: Broken.self) { try await api.load(raw()) } }
      #expect(asked.value == expected)
    }
    isBroken.value = false
    try await clock.sleep(for: .seconds(1))
    try await api.load(raw())
    #expect(engine.statistics.credentialFetches == 6)
    #expect(engine.statistics.credentialFailures == 5)
  }

  @Test func aTokenThatExpiredInTheQueueIsReplacedBeforeSending() async throws {
    let server = try ScriptedServer { request, peer in
      if request.number == 1 { peer.pause(1.2) }
      peer.respond()
    }
    let asked = Shared(0)
    let api = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport(maxConnectionsPerHost: 1).authorizing(origin: server.url) {
        let number = asked.increment()
        return AccessToken("t\(number)", expiresIn: .seconds(number == 1 ? 0.8 : 600))
      })
    try await concurrently(6) { _ in try await api.load(raw(method: .post, body: "x".bytes)) }
    #expect(
      server.requests.map { $0.headers["Authorization"] } == ["Bearer t1"]
        + Array(repeating: "Bearer t2", count: 5))
  }
}
