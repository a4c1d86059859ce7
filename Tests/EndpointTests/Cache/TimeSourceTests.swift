import EndpointCore
import Foundation
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TimeSourceTests {
  @Test func theDateMovesExactlyAsATestsClockDoes() async throws {
    let before = Date()
    let time = TimeSource(JumpingClock())
    let first = time.date
    #expect((before...Date()).contains(first))
    #expect((0..<10_000).allSatisfy { _ in time.date == first })
    try await Wait(in: TransportContext().using(time)).sleep(for: .seconds(60))
    #expect(time.date == first + 60)
  }
}
