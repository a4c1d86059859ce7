/// The one rule for when a load's total time runs out.
///
/// 1. A deadline that a decorator has set holds.
/// 2. Otherwise `total` counts from the start of the load.
/// 3. If a decorator changes `total`, or clears the deadline, it counts anew from the next stage of ours. So it
///    does for a request that is sent again after its load has ended.
package struct LoadClock: Sendable {
  private static let epoch: ContinuousClock.Instant = .now

  /// An instant has no fixed layout, which would make each copy of a request several times as slow.
  private var deadlineSinceEpoch: Duration?
  /// Whether the deadline only shows what `total` comes to.
  private var isDeadlineDerived: Bool = false
  /// A deadline that a decorator has set, on our own clock.
  private var chosenExpiry: Nanoseconds = .max
  private var startTime: Nanoseconds?
  private(set) var watch: DeadlineWatch?
  var source: (any LimitClock)?

  var now: Nanoseconds { .now(on: source) }

  private(set) var deadline: ContinuousClock.Instant? {
    get { deadlineSinceEpoch.map { Self.epoch + $0 } }
    set { deadlineSinceEpoch = newValue.map { $0 - Self.epoch } }
  }

  var isRunning: Bool { startTime != nil }

  func expiry(total: Nanoseconds) -> Nanoseconds {
    if deadlineSinceEpoch != nil && !isDeadlineDerived { return chosenExpiry }
    return (startTime ?? now).advanced(saturating: total)
  }

  mutating func startLoad(at now: Nanoseconds, watchedBy watch: DeadlineWatch?) {
    stop()
    startTime = now
    self.watch = watch
  }

  mutating func start(total: Nanoseconds) {
    stop()
    startTime = now
    watch?.extend(to: expiry(total: total))
  }

  func extendWatch(total: @autoclosure () -> Nanoseconds) { watch?.extend(to: expiry(total: total())) }

  mutating func publishDeadline(total: Nanoseconds) {
    deadline = .now + .nanoseconds(expiry(total: total) - now)
    isDeadlineDerived = true
  }

  mutating func setDeadline(_ new: ContinuousClock.Instant?) {
    guard new != deadline else { return }
    deadline = new
    isDeadlineDerived = false
    chosenExpiry = new.map { now.advanced(saturating: Nanoseconds(clamping: $0 - .now)) } ?? .max
    if new != nil { watch?.extend(to: chosenExpiry) } else { startTime = nil }
  }

  /// Nil stands for the transport's, which the next stage knows.
  mutating func noteNewTotal(_ total: Duration?) {
    stop()
    if let total { watch?.extend(to: now.advanced(saturating: Nanoseconds(clamping: total))) }
  }

  private mutating func stop() {
    startTime = nil
    if isDeadlineDerived { deadlineSinceEpoch = nil }
    isDeadlineDerived = false
  }
}
