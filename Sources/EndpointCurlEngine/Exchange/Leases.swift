import EndpointCore

/// What one hop holds of the descriptor budget, and what it waits for.
struct Leases {
  /// Its share as an open stream, or its files.
  private var share: DescriptorLease?
  /// For the connection that it is opening. The first passes to the connection; the others are for racing sockets.
  private var sockets: [DescriptorLease] = []
  private(set) var awaited: (ticket: DescriptorBudget.Ticket, claim: DescriptorClaim)?

  /// Returns false if the claim must be waited for.
  mutating func obtain(_ claim: DescriptorClaim) -> Bool {
    if claim.use == .brief {
      if sockets.first?.covers(claim) == true { return true }
      // The pool may have closed while it waited for a socket alone. Holding on to that could deadlock the waiters.
      sockets = []
    } else if share != nil {
      return true
    }
    guard let lease = DescriptorBudget.shared.lease(claim) else { return false }
    accept(lease, for: claim)
    return true
  }

  /// Returns whether a socket may open beside `openCount` others.
  mutating func coverSocket(beside openCount: Int) -> Bool {
    sockets.first?.keepOne()
    guard openCount >= sockets.count else { return true }
    guard let lease = DescriptorBudget.shared.overdrawIfSafe() else { return false }
    sockets.append(lease)
    return true
  }

  mutating func wait(for claim: DescriptorClaim, grant: @escaping DescriptorBudget.Grant) {
    awaited = (DescriptorBudget.shared.enqueue(claim, grant: grant), claim)
  }

  mutating func accept(_ lease: DescriptorLease, for claim: DescriptorClaim) {
    // A grant for an earlier wait may come first.
    if let ticket = awaited.take()?.ticket { DescriptorBudget.shared.withdraw(ticket) }
    if claim.use == .brief { sockets = [lease] } else { share = lease }
  }

  /// For the descriptors of a new pool or poller, which were obtained together with a socket.
  func splitOff(_ count: Int) -> DescriptorLease {
    assert(!sockets.isEmpty)
    return sockets.first?.split(off: count) ?? DescriptorBudget.shared.overdraw(count)
  }

  @discardableResult
  mutating func takeSocket() -> DescriptorLease? { exchange(&sockets, with: []).first }

  mutating func takeShare() -> DescriptorLease? { share.take() }

  mutating func releaseAll() {
    if let awaited { DescriptorBudget.shared.withdraw(awaited.ticket) }
    self = Leases()
  }
}
