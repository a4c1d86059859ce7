/// A claim that holds, until this is released.
package final class DescriptorLease: Sendable {
  private let budget: DescriptorBudget
  private let claim: Locked<DescriptorClaim>

  init(_ claim: DescriptorClaim, from budget: DescriptorBudget) {
    self.claim = Locked(claim)
    self.budget = budget
  }

  deinit { budget.release(claim.withLock { $0 }) }

  package func covers(_ other: DescriptorClaim) -> Bool {
    claim.withLock { $0.descriptors >= other.descriptors }
  }

  /// Moves sockets to a lease of their own. At least one must remain.
  package func split(off count: Int) -> DescriptorLease {
    claim.withLock { claim in
      assert(claim.descriptors > count)
      claim = .sockets(claim.descriptors - count)
    }
    return DescriptorLease(.sockets(count), from: budget)
  }

  /// Gives back all sockets but one.
  package func keepOne() {
    let spare = claim.withLock { exchange(&$0, with: .sockets(1)).descriptors - 1 }
    if spare > 0 { budget.release(.sockets(spare)) }
  }
}

/// Carries a download's lease for its files up from the engine, which takes it when the request gets its turn.
package final class FileLeaseSlot: Sendable {
  private let lease: Locked<DescriptorLease?> = Locked(nil)

  package func put(_ new: DescriptorLease?) { _ = lease.withLock { exchange(&$0, with: new) } }

  func take() -> DescriptorLease? { lease.withLock { $0.take() } }
}
