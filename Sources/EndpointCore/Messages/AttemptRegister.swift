import Synchronization

/// Counts a transport's attempts, or a client's loads. A shutdown refuses new ones, and waits for those under way with all their hops.
package final class AttemptRegister: Sendable {
  /// Opens when a shutdown's grace period is over.
  package let graceEnd: Latch = Latch()
  private let runningCount: Atomic<Int> = Atomic(0)
  private let isClosed: Atomic<Bool> = Atomic(false)
  private let waiters: Locked<[@Sendable () -> Void]> = Locked([])
  private let failureCounts: Locked<[TransportError.Kind: Int]> = Locked([:])

  package init() {}

  package var failures: [TransportError.Kind: Int] { failureCounts.withLock { $0 } }

  func noteFailure(_ kind: TransportError.Kind) { failureCounts.withLock { $0[kind, default: 0] += 1 } }

  func enter() throws(TransportError) {
    runningCount.wrappingAdd(1, ordering: .sequentiallyConsistent)
    guard isClosed.load(ordering: .sequentiallyConsistent) else { return }
    leave()
    throw .shutDown.sent(false)
  }

  func leave() {
    guard runningCount.wrappingSubtract(1, ordering: .sequentiallyConsistent).newValue == 0,
      isClosed.load(ordering: .sequentiallyConsistent)
    else { return }
    for waiter in waiters.withLock({ exchange(&$0, with: []) }) { waiter() }
  }

  /// Calls `waiter` once no attempt is running, which may be at once.
  package func close(then waiter: @escaping @Sendable () -> Void) {
    runningCount.wrappingAdd(1, ordering: .sequentiallyConsistent)
    isClosed.store(true, ordering: .sequentiallyConsistent)
    waiters.withLock { $0.append(waiter) }
    leave()
  }
}
