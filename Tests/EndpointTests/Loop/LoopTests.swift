import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct LoopTests {
  @Test func touchingTheLoopsStateFromElsewhereTrapsInADebugBuild() async {
    await #expect(processExitsWith: .failure) {
      _ = EventLoop(limits: ConnectionLimits(perHost: 1, total: 1, queued: 1), environment: [:]).timers
    }
  }

  @Test(arguments: 1...20) func theTimerHeapAgreesWithAList(seed: Int) throws {
    var random = SeededRandom(seed: UInt64(seed))
    let heap = TimerHeap()
    let items = (0..<random.int(1..<60)).map { _ in Scheduled() }
    var model: [Int: Nanoseconds] = [:]
    for _ in 0..<1000 {
      let index = random.int(items.indices)
      let time = Nanoseconds(random.int(0..<200))
      switch random.int(0..<4) {
      case 0:
        heap.remove(items[index])
        model[index] = nil
      case 1:
        let earliest = model.values.min().flatMap { $0 <= time ? $0 : nil }
        let popped = heap.popDue(at: time).flatMap { item in items.firstIndex { $0 === item } }
        try #require(popped.flatMap { model.removeValue(forKey: $0) } == earliest)
      default:
        heap.schedule(items[index], noLaterThan: time)
        model[index] = min(time, model[index] ?? .max)
      }
      try #require(heap.earliest == model.values.min() ?? .max)
      try #require(heap.items.count == model.count)
    }
  }

  @Test func theTimerHeapHoldsAnItemOnlyWhileItIsScheduled() {
    let heap = TimerHeap()
    weak var watched: Scheduled?
    do {
      let item = Scheduled()
      watched = item
      for time: Nanoseconds in [5, 3] { heap.schedule(item, noLaterThan: time) }
    }
    #expect(watched != nil)
    _ = heap.popDue(at: 3)
    #expect(watched == nil)
  }

  @Test func anAllowanceIsNewEachRound() {
    let rounds = RoundCounter()
    var allowance = RoundAllowance(limit: 2)
    allowance.spend(1, in: rounds)
    #expect(!allowance.isSpent(in: rounds))
    allowance.spend(1, in: rounds)
    #expect(allowance.isSpent(in: rounds))
    rounds.advance()
    #expect(!allowance.isSpent(in: rounds))
  }
}
