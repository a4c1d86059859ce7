import EndpointCore
import Foundation
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct TimeSourceTests {
  struct StillClock: Clock {
    let instant = Shared(ContinuousClock.now)
    var now: ContinuousClock.Instant { instant.value }
    var minimumResolution: Duration { .zero }
    func sleep(until deadline: ContinuousClock.Instant, tolerance: Duration?) {
      instant.update { $0 = deadline }
    }
  }

  @Test func theDateMovesExactlyAsATestsClockDoes() async throws {
    let before = Date()
    let time = TimeSource(StillClock())
    let first = time.date
    #expect((before...Date()).contains(first))
    #expect((0..<10_000).allSatisfy { _ in time.date == first })
    try await time.sleep(.seconds(60))
    #expect(time.date == first + 60)
  }
}
