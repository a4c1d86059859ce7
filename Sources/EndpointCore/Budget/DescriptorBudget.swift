import Glibc
import Synchronization

/// The descriptors that all transports together may use, for sockets and files.
///
/// That is three quarters of the process's limit, or less if the daemon itself uses more than the rest.
/// `DescriptorLedger` decides who is next. While anyone waits, the event loops close their idle connections.
///
/// The longest idle connection of all transports goes first. After 100 ms of waiting, each transport closes all
/// that it has idle, and busy HTTP/1 connections close with their next request.
package final class DescriptorBudget: Sendable {
  package typealias Grant = @Sendable (DescriptorLease) -> Void
  package typealias Ticket = DescriptorLedger<Grant>.Ticket

  private struct State {
    var ledger: DescriptorLedger<Grant> = DescriptorLedger(capacity: 0)
    var limit: Int = 0
    var measureTime: Nanoseconds = 0
    var claimsSinceMeasure: Int = 0
    /// Wakes each loop that may have idle connections.
    var holders: [ObjectIdentifier: @Sendable () -> Void] = [:]
    var idleOrder: IdleOrder<ObjectIdentifier> = IdleOrder()
    /// While the daemon's own descriptors keep claims waiting, nothing else would notice their closing.
    var recheck: Alarm?
  }

  package static let shared: DescriptorBudget = DescriptorBudget()

  /// With less nothing could move. If even these are not free, the request fails and says so.
  private static let leastCapacity: Int = 8
  private static let measureInterval: Nanoseconds = .second / 10
  private let state: Locked<State> = Locked(State())
  private let publishedCapacity: Atomic<Int> = Atomic(0)
  private let publishedShortfall: Atomic<Int> = Atomic(0)
  private let shortSince: Atomic<Nanoseconds> = Atomic(.max)

  private let fixedCapacity: Int?

  /// A budget with a fixed capacity takes no notice of the process's descriptors.
  package init(fixedCapacity: Int? = nil) {
    self.fixedCapacity = fixedCapacity
    change { $0.ledger.capacity = fixedCapacity ?? $0.ledger.capacity }
  }

  package var heldCount: Int { state.withLock { $0.ledger.heldCount } }

  package var capacity: Int { publishedCapacity.load(ordering: .relaxed) }

  /// How many descriptors the waiters lack.
  package var shortfall: Int { publishedShortfall.load(ordering: .relaxed) }

  /// Whether someone has waited so long that busy hosts must give connections up too.
  package var isStarving: Bool { shortfall > 0 && .now >= starvingTime }

  /// When the longest wait turns into starving.
  package var starvingTime: Nanoseconds {
    shortSince.load(ordering: .relaxed).advanced(saturating: .second / 10)
  }

  /// Nil if the claim must wait.
  package func lease(_ claim: DescriptorClaim) -> DescriptorLease? {
    change { state in
      state.claimsSinceMeasure += claim.descriptors
      return state.ledger.take(claim)
    } ? DescriptorLease(claim, from: self) : nil
  }

  /// For descriptors that cannot wait.
  package func overdraw(_ count: Int) -> DescriptorLease {
    change { $0.ledger.overdraw(count) }
    return DescriptorLease(.sockets(count), from: self)
  }

  /// For a socket that races with another. Nil once that would cut into the daemon's room.
  package func overdrawIfSafe() -> DescriptorLease? {
    state.withLock { $0.ledger.heldCount < $0.ledger.capacity + $0.limit / 32 } ? overdraw(1) : nil
  }

  /// `grant` is called once, on any thread and perhaps before this returns, unless the ticket is withdrawn first.
  package func enqueue(_ claim: DescriptorClaim, grant: @escaping Grant) -> Ticket {
    change { $0.ledger.enqueue(claim, for: grant, at: .now) }
  }

  package func withdraw(_ ticket: Ticket) { _ = change { $0.ledger.withdraw(ticket) } }

  package func addHolder(_ holder: AnyObject, wake: @escaping @Sendable () -> Void) {
    state.withLock { state in
      state.holders[ObjectIdentifier(holder)] = wake
      state.idleOrder.add(ObjectIdentifier(holder))
    }
  }

  package func removeHolder(_ holder: AnyObject) {
    state.withLock { $0.holders[ObjectIdentifier(holder)] = nil }
    wakeHolder { $0.remove(ObjectIdentifier(holder)) }
  }

  /// Whether a loop may close its longest idle connection. If another may have an older one, that loop is woken.
  package func isTurn(of holder: AnyObject, idleSince since: Nanoseconds) -> Bool {
    isStarving || !wakeHolder { $0.holderAhead(of: ObjectIdentifier(holder), idleSince: since) }
  }

  /// Passes the turn on from a loop that has no idle connection left.
  package func passTurn(from holder: AnyObject) {
    wakeHolder { $0.holder(afterEmptying: ObjectIdentifier(holder), at: .now) }
  }

  @discardableResult
  private func wakeHolder(_ choose: (inout IdleOrder<ObjectIdentifier>) -> ObjectIdentifier?) -> Bool {
    let wake = state.withLock { state in choose(&state.idleOrder).flatMap { state.holders[$0] } }
    wake?()
    return wake != nil
  }

  func release(_ claim: DescriptorClaim) { change { $0.ledger.release(claim) } }

  /// Applies a change, and then, outside the lock, serves those whose turn has come of it.
  private func change<Value>(_ body: (inout State) -> Value) -> Value {
    var grants: [(waiter: Grant, claim: DescriptorClaim)] = []
    var holders: [@Sendable () -> Void] = []
    let value = state.withLock { state in
      if fixedCapacity == nil { measureIfDue(&state) }
      let value = body(&state)
      while let grant = state.ledger.grant() {
        state.claimsSinceMeasure += grant.claim.descriptors
        grants.append(grant)
      }
      let shortfall = state.ledger.shortfall()
      shortSince.store(shortfall?.since ?? .max, ordering: .relaxed)
      if publishedShortfall.exchange(shortfall?.count ?? 0, ordering: .relaxed) == 0 && shortfall != nil {
        holders = Array(state.holders.values)
        state.idleOrder.beginShortage(at: .now)
      }
      setRecheck(&state)
      return value
    }
    for grant in grants { grant.waiter(DescriptorLease(grant.claim, from: self)) }
    for wake in holders { wake() }
    return value
  }

  private func measureIfDue(_ state: inout State) {
    let now = Nanoseconds.now
    let limit = min(ProcessLimit.descriptors, 1 << 30)
    guard
      limit != state.limit || now - state.measureTime > Self.measureInterval
        || state.claimsSinceMeasure > limit / 32
    else { return }
    state.limit = limit
    state.measureTime = now
    state.claimsSinceMeasure = 0
    // This is too low while promised files are not open yet, which the sixteenth that is kept free must cover.
    let others = max(0, (Self.countOpenDescriptors(below: limit) ?? 0) - state.ledger.heldCount)
    state.ledger.capacity = max(Self.leastCapacity, min(limit - limit / 4, limit - limit / 16 - others))
    publishedCapacity.store(state.ledger.capacity, ordering: .relaxed)
  }

  private func setRecheck(_ state: inout State) {
    guard state.ledger.hasWaiters && state.ledger.capacity < state.limit - state.limit / 4 else {
      state.recheck = nil
      return
    }
    if state.recheck == nil {
      state.recheck = Alarm(after: .milliseconds(250), repeats: true) { self.change { _ in } }
    }
  }

  /// Linux tells the count from 6.2 on. Before that each number is asked about, where that is cheap.
  private static func countOpenDescriptors(below limit: Int) -> Int? {
    var status = stat()
    if stat("/proc/self/fd", &status) == 0 && status.st_size > 0 { return Int(status.st_size) }
    return limit <= 4096 ? (0..<Int32(limit)).count { fcntl($0, F_GETFD) >= 0 } : nil
  }
}
