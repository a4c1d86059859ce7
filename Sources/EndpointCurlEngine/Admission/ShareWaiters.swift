/// Keeps the descriptors and the connection slots from waiting for each other.
///
/// A new download has its slot first, and then waits for its share of the descriptors. A further range has that share
/// first, and then waits for a slot. So such a range takes the slot of a transfer that waits for a share.
struct ShareWaiters {
  /// In the queue, and holding a share. Those that no longer wait are dropped on the way.
  private var withShare: [ConnectionSlot] = []
  /// With a connection reserved, and waiting for a share.
  private var withSlot: [ConnectionSlot] = []

  mutating func noteQueued(_ slot: ConnectionSlot) {
    withShare.removeAll { $0.state != .waiting || $0 === slot }
    withShare.append(slot)
  }

  mutating func beginWaiting(_ slot: ConnectionSlot) { withSlot.append(slot) }

  mutating func endWaiting(_ slot: ConnectionSlot) { withSlot.removeAll { $0 === slot } }

  /// Another host's slot helps only one that the total alone holds back. The latest to wait loses least.
  mutating func nextExchange(isUnderItsCap: (ConnectionSlot) -> Bool) -> (
    taker: ConnectionSlot, giver: ConnectionSlot
  )? {
    withShare.removeAll { $0.state != .waiting }
    for taker in withShare {
      let takesAny = isUnderItsCap(taker)
      if let giver = withSlot.last(where: { takesAny || $0.host === taker.host }) { return (taker, giver) }
    }
    return nil
  }
}
