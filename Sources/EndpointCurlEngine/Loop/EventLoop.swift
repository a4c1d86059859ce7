import Dispatch
import EndpointCore

/// The one serial queue that drives every transfer of a transport.
///
/// It never polls, runs user code or waits for a disk. Unchecked because `queue` guards all its state but
/// the inbox, which has a lock, and all the state of the objects that it owns.
final class EventLoop: @unchecked Sendable {
  enum Command: Sendable {
    case start(Transfer, TransportRequest?, Transfer.Caller)
    /// The gate has let it go, or is done with it.
    case proceed(Transfer, TransportRequest?, Transfer.Caller)
    case release(Transfer)
    case cancel(Transfer)
    /// The body's reader has left.
    case discardRest(Transfer)
    /// The body's reader has caught up.
    case resume(Transfer)
    /// The upload's source has given more.
    case resumeSending(Transfer)
    case run(@Sendable () -> Void)
    /// The transport is gone, or its last attempt has ended. Open streams may still finish.
    case noMoreHops
    /// WebSockets say goodbye now.
    case beginShutdown
    /// A shutdown's grace period is over.
    case endAll
    /// A checked continuation has no fixed layout, which would slow every command down.
    case awaitClosing(UnsafeContinuation<Void, Never>)
  }

  private struct LoopState {
    let timers: TimerHeap = TimerHeap()
    let rounds: RoundCounter = RoundCounter()
    let resolver: Resolver = Resolver()
    let origins: OriginTable = OriginTable()
    let admission: AdmissionQueue
    let pools: PoolSet
    let proxies: ProxyEnvironment
  }

  private struct Inbox {
    var commands: [Command] = []
    /// Whether a turn is running or queued, and so will see a new command without a wake-up.
    var isAttended: Bool = false
  }

  /// After this many rounds a turn lets the queue's other blocks run.
  private static let roundsPerTurn: Int = 64
  /// This many waiting loads take about 10 MB.
  private static let burstSize: Int = 2048
  private let queue: DispatchQueue = DispatchQueue(label: "endpoint.loop")
  private let inbox: Locked<Inbox> = Locked(Inbox())
  @exclusivity(unchecked) private var batch: [Command] = []
  @exclusivity(unchecked) private var poller: Poller?
  @exclusivity(unchecked) private var spareTimer: (time: Nanoseconds, alarm: Alarm)?
  @exclusivity(unchecked) private(set) var isEnding: Bool = false
  @exclusivity(unchecked) private var shutdownWaiters: [UnsafeContinuation<Void, Never>] = []
  @exclusivity(unchecked) private var transferCount: Int = 0
  @exclusivity(unchecked) private var peakTransferCount: Int = 0
  @exclusivity(unchecked) private var duePools: [ConnectionPool] = []
  @exclusivity(unchecked) private var workingPools: [ConnectionPool] = []
  @exclusivity(unchecked) private var answered: [Transfer] = []
  private var catchUp: CatchUp = CatchUp()

  let cookieJar: CookieJar = CookieJar()
  private(set) var isShuttingDown: Bool = false
  /// What upgraded connections read into, one at a time. Its pages cost nothing until one does.
  let scratch: UnsafeMutableRawBufferPointer = .allocate(byteCount: 128 << 10, alignment: 16)
  private let state: LoopState

  // All that the loop owns is reached through these, which check in a debug build that the caller is on it.
  var timers: TimerHeap { checkedState.timers }
  var rounds: RoundCounter { checkedState.rounds }
  var admission: AdmissionQueue { checkedState.admission }
  var pools: PoolSet { checkedState.pools }
  var resolver: Resolver { checkedState.resolver }
  var proxies: ProxyEnvironment { checkedState.proxies }
  var origins: OriginTable { checkedState.origins }
  /// The transfers of the sockets that are on their way to carrying a request.
  var openers: [Int32: Transfer] = [:] { didSet { assertIsCurrent() } }
  var statistics: TransportStatistics = TransportStatistics() { didSet { assertIsCurrent() } }

  init(limits: ConnectionLimits, time: TimeSource = .system, environment: [String: String]) {
    state = LoopState(
      admission: AdmissionQueue(limits: limits),
      pools: PoolSet(limits: limits, time: time, environment: environment),
      proxies: ProxyEnvironment(environment))
  }

  deinit { scratch.deallocate() }

  func assertIsCurrent() {
    #if DEBUG
      dispatchPrecondition(condition: .onQueue(queue))
    #endif
  }

  private var checkedState: LoopState {
    _read {
      assertIsCurrent()
      yield state
    }
  }

  /// Callable from any thread. A batch of commands costs one wake-up.
  func submit(_ command: Command) {
    let needsTurn = inbox.withLock { inbox in
      inbox.commands.append(command)
      defer { inbox.isAttended = true }
      return !inbox.isAttended
    }
    if needsTurn { queue.async { self.turn() } }
  }

  /// Shows the thread sanitizer that the loop wrote an outcome before its caller read it. Both sides call it.
  ///
  /// A task that is resumed before it has suspended goes straight on, by an atomic that the sanitizer cannot see.
  func synchronizeOutcomes() { inbox.withLock { _ in } }

  /// Callable from any thread but the loop's own. It waits for the end of the present turn.
  func withPools<Value>(_ body: (PoolSet) -> Value) -> Value { queue.sync { body(pools) } }

  func readStatistics() -> TransportStatistics {
    queue.sync {
      var snapshot = statistics
      snapshot.queued = admission.queuedCount
      snapshot.inFlight = transferCount - admission.queuedCount
      snapshot.origins = origins.snapshot(queued: admission.waitingCounts)
      return snapshot
    }
  }

  var hasPoller: Bool { poller != nil }

  /// Opened with the first pool, so that a transport waits for these descriptors as for any others.
  func openPoller(lease: () -> DescriptorLease) throws(TransportError) -> Poller {
    if let poller { return poller }
    do {
      let opened = try Poller(queue: queue, lease: lease()) { self.turn() }
      poller = opened
      DescriptorBudget.shared.addHolder(self) { self.run {} }
      return opened
    } catch {
      throw TransportError(kind: .resources, message: error.description)
    }
  }

  /// Has curl act on a pool's timers and finished transfers before the round ends.
  func attend(to pool: ConnectionPool) {
    assertIsCurrent()
    duePools.append(pool)
  }

  /// Wakes the transfer's caller, or its body's reader, at the end of the round.
  func wakeLater(_ transfer: Transfer) {
    assertIsCurrent()
    answered.append(transfer)
  }

  func transferDidEnd() {
    peakTransferCount = max(peakTransferCount, transferCount)
    transferCount -= 1
    guard peakTransferCount >= Self.burstSize && transferCount < peakTransferCount / 16 else { return }
    peakTransferCount = 0
    MemoryTrim.soon()
  }

  private func turn() {
    if CurlLibrary.version.raisesSIGPIPE { BrokenPipeGuard.blockingSignal(runRounds) } else { runRounds() }
  }

  private func runRounds() {
    for _ in 0..<Self.roundsPerTurn {
      rounds.advance()
      admission.fit(toDescriptors: DescriptorBudget.shared.capacity)
      inbox.withLock { inbox in
        swap(&inbox.commands, &batch)
        inbox.isAttended = true
      }
      for command in batch { perform(command) }
      batch.removeAll(keepingCapacity: batch.capacity <= 4096)
      settle()
      let wasBusy = poller?.dispatchReadyEvents() ?? false
      // A transfer that has just returned to the queue must get its chance before its limit is looked at.
      admitWaiting()
      fireTimers(isBusy: wasBusy || !isSettled)
      settle()
      if !answered.isEmpty { wakeCallers() }
      if DescriptorBudget.shared.shortfall > 0 { giveWay() }
      if isEnding && transferCount == 0 { close() }
      // A timer that is due would fire at once, and pass for more to read.
      if !catchUp.holdsTimers { armTimer() }
      if (!wasBusy || transferCount == 0) && isSettled && !catchUp.holdsTimers && goIdle() { return }
    }
    queue.async { self.turn() }
  }

  /// Resuming tasks one by one from here would wake a pool thread for each. One task there resumes them all.
  private func wakeCallers() {
    var callers: [UnsafeContinuation<Void, Never>] = []
    var others: [UnsafeContinuation<Void, Never>] = []
    for transfer in answered { transfer.wake(batching: &callers, others: &others) }
    synchronizeOutcomes()
    for caller in others { caller.resume() }
    answered.removeAll(keepingCapacity: answered.capacity <= 4096)
    guard callers.count > 2 else {
      for caller in callers { caller.resume() }
      return
    }
    Task.detached { [callers] in
      for caller in callers { caller.resume() }
    }
  }

  private var isSettled: Bool { duePools.isEmpty && !admission.hasWork }

  private func goIdle() -> Bool {
    inbox.withLock { inbox in
      inbox.isAttended = !inbox.commands.isEmpty
      return !inbox.isAttended
    }
  }

  private func fireTimers(isBusy: Bool) {
    let now = Nanoseconds.now
    catchUp.noteRound(at: now, hasDueTimer: timers.earliest <= now, isBusy: isBusy)
    guard !catchUp.holdsTimers else { return }
    while let item = timers.popDue(at: now) { item.timerFired(at: now) }
  }

  /// Admits waiting transfers, and lets each pool that asked for it work once.
  ///
  /// What that gives rise to waits for the next call, as curl may ask again without end.
  private func settle() {
    admitWaiting()
    swap(&duePools, &workingPools)
    for pool in workingPools { pool.catchUp() }
    workingPools.removeAll(keepingCapacity: true)
  }

  private func admitWaiting() {
    while let slot = admission.nextAdmitted() { slot.holder?.dispatch() }
  }

  private func perform(_ command: Command) {
    switch command {
    case .start(let transfer, let signed, let caller):
      transferCount += 1
      transfer.start(sending: signed, for: caller)
    case .proceed(let transfer, let signed, let caller): transfer.proceed(sending: signed, for: caller)
    case .release(let transfer): transfer.release()
    case .cancel(let transfer): transfer.cancel()
    case .discardRest(let transfer): transfer.discardRest()
    case .resume(let transfer): transfer.resume()
    case .resumeSending(let transfer): transfer.resumeSending()
    case .run(let work): work()
    case .noMoreHops: isEnding = true
    case .awaitClosing(let waiter): shutdownWaiters.append(waiter)
    case .beginShutdown:
      isShuttingDown = true
      for case let transfer as Transfer in timers.items { transfer.beginShutdown() }
    case .endAll:
      isEnding = true
      // Every unfinished transfer is in the heap.
      for case let transfer as Transfer in timers.items { transfer.fail(.shutDown) }
    }
  }

  /// Without a poller, transfers may still be waiting for TLS files or for the budget, under their limits.
  private func armTimer() {
    let time = timers.earliest
    poller?.wake(noLaterThan: time)
    guard poller == nil && time < .max else {
      spareTimer = nil
      return
    }
    guard spareTimer.map({ time < $0.time || $0.time <= .now }) ?? true else { return }
    spareTimer = (time, Alarm(after: .nanoseconds(time - .now), on: queue) { self.turn() })
  }

  private func giveWay() {
    guard let poller else { return }
    guard pools.giveWay(to: .shared, as: self) else {
      // The loop whose turn it is may be busy, and nobody waits for it once a request starves.
      return poller.wake(noLaterThan: DescriptorBudget.shared.starvingTime)
    }
    if pools.isEmpty { closePoller {} }
  }

  private func closePoller(then finish: @escaping @Sendable () -> Void) {
    guard let poller = poller.take() else { return finish() }
    DescriptorBudget.shared.removeHolder(self)
    poller.close(then: finish)
  }

  private func close() {
    pools.closeAll()
    admission.forgetHosts()
    let waiters = shutdownWaiters
    shutdownWaiters = []
    closePoller { for waiter in waiters { waiter.resume() } }
  }
}

extension EventLoop: LoopQueue {
  func run(_ work: @escaping @Sendable () -> Void) { submit(.run(work)) }
}
