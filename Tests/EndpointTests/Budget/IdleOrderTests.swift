import EndpointCore
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct IdleOrderTests {
  @Test(arguments: 1...30) func theLongestIdleGoFirstInWhateverOrderHoldersWake(seed: Int) throws {
    var random = SeededRandom(seed: UInt64(seed))
    var order = IdleOrder<Int>()
    var idle = [[Nanoseconds]](repeating: [], count: random.int(1..<7))
    var now: Nanoseconds = 0
    for holder in idle.indices { order.add(holder) }
    for _ in 0..<40 {
      // Between two shortfalls connections fall idle and are taken again, and nobody reports that.
      for _ in 0..<random.int(0..<12) {
        let holder = random.int(idle.indices)
        now += 1
        if random.int(0..<4) == 0 && !idle[holder].isEmpty {
          idle[holder].remove(at: random.int(idle[holder].indices))
        } else {
          idle[holder].append(now)
        }
      }
      now += 1
      order.beginShortage(at: now)
      var shortfall = random.int(1..<8)
      let expected = Array(idle.joined().sorted().prefix(shortfall))
      var closed: [Nanoseconds] = []
      var awake = Array(idle.indices)
      for _ in 0..<500 where shortfall > 0 && !awake.isEmpty {
        let holder = awake.remove(at: random.int(awake.indices))
        var next: Int?
        while shortfall > 0, next == nil, let since = idle[holder].first {
          next = order.holderAhead(of: holder, idleSince: since)
          guard next == nil else { break }
          closed.append(idle[holder].removeFirst())
          shortfall -= 1
        }
        if shortfall > 0 && idle[holder].isEmpty { next = order.holder(afterEmptying: holder, at: now) }
        if let next { awake.append(next) }
      }
      try #require(closed == expected)
      try #require(shortfall == 0 || awake.isEmpty)
    }
  }

  @Test func aHolderWithNothingIdleIsAskedOnceInEachShortage() {
    var order = IdleOrder<String>()
    for holder in ["busy", "watching"] { order.add(holder) }
    order.beginShortage(at: 10)
    #expect(order.holderAhead(of: "busy", idleSince: 5) == "watching")
    #expect(order.holder(afterEmptying: "watching", at: 11) == "busy")
    #expect(order.holderAhead(of: "busy", idleSince: 12) == nil)
    order.beginShortage(at: 20)
    #expect(order.holderAhead(of: "busy", idleSince: 15) == "watching")
  }

  @Test func aHolderThatLeavesPassesItsTurnOn() {
    var order = IdleOrder<String>()
    for holder in ["staying", "leaving"] { order.add(holder) }
    order.beginShortage(at: 10)
    #expect(order.holderAhead(of: "staying", idleSince: 5) == "leaving")
    #expect(order.remove("leaving") == "staying")
    #expect(order.holderAhead(of: "staying", idleSince: 5) == nil)
  }
}
