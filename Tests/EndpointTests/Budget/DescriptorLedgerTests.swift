import EndpointCore
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DescriptorLedgerTests {
  @Test(arguments: 1...30) func sharesHoldOrderIsKeptAndEveryoneIsServed(seed: Int) throws {
    var random = SeededRandom(seed: UInt64(seed))
    let capacity = random.int(24..<60)
    var ledger = DescriptorLedger<Int>(capacity: capacity)
    var held: [DescriptorClaim] = []
    var waiting: [(ticket: Int, number: Int, claim: DescriptorClaim)] = []
    func serve() throws {
      while let (number, claim) = ledger.grant() {
        try #require(waiting.first { $0.claim.use == claim.use }?.number == number)
        waiting.removeAll { $0.number == number }
        held.append(claim)
      }
    }
    for number in 0..<600 {
      let event = random.int(0..<10)
      if event < 6 {
        let claim = random.pick([DescriptorClaim.sockets(1), .sockets(3), .files(2), .stream, .stream])
        if ledger.take(claim) {
          held.append(claim)
        } else {
          waiting.append((ledger.enqueue(claim, for: number, at: 0), number, claim))
        }
      } else if event < 9 && !held.isEmpty {
        ledger.release(held.remove(at: random.int(held.indices)))
      } else if !waiting.isEmpty {
        let leaver = waiting.remove(at: random.int(waiting.indices))
        try #require(ledger.withdraw(leaver.ticket) == leaver.number)
      }
      try serve()
      let used = held.reduce(0) { $0 + $1.descriptors }
      try #require(ledger.heldCount == used && used <= capacity)
      try #require(held.count { $0.use == .stream } <= capacity / 3 * 2)
      // A socket waits only for want of descriptors, and never for a stream's or a download's share.
      if waiting.contains(where: { $0.claim.use == .brief }) {
        try #require(used > capacity - 3 && ledger.shortfall()?.count ?? 0 > 0)
      }
    }
    while let claim = held.popLast() {
      ledger.release(claim)
      try serve()
    }
    #expect(waiting.isEmpty)
    #expect(ledger.heldCount == 0)
  }
}
