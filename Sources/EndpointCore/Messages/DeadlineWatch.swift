/// Holds users' decorators to a load's total time. A late one is cancelled and awaited, never abandoned.
///
/// The limit here only ever moves later. A decorator that shortens it may mean one try of several, so the
/// shorter limit is left to the stages that get that request.
final class DeadlineWatch: Sendable {
  private struct State {
    var expiry: Nanoseconds
    var alarm: Alarm?
    var isWatching: Bool = false
  }

  /// The engine has the same deadline and a better error, so it gets a head start.
  private static let slack: Nanoseconds = .second / 20
  private let startTime: Nanoseconds
  private let state: Locked<State>

  let clock: (any LimitClock)?

  init(total: Nanoseconds, by clock: (any LimitClock)? = nil) {
    self.clock = clock
    startTime = .now(on: clock)
    state = Locked(State(expiry: startTime.advanced(saturating: total)))
  }

  func extend(to expiry: Nanoseconds) { state.withLock { $0.expiry = max($0.expiry, expiry) } }

  var timeLeft: Nanoseconds {
    let end = state.withLock { $0.expiry }.advanced(saturating: Self.slack)
    return end == .max ? .max : end - .now(on: clock)
  }

  var limitText: String { (state.withLock { $0.expiry } - startTime).readableText }

  func start(settling isLate: Promise<Bool>) {
    state.withLock { $0.isWatching = true }
    arm(isLate)
  }

  func stop() { state.withLock { $0 = State(expiry: $0.expiry) } }

  private func arm(_ isLate: Promise<Bool>) {
    let left = timeLeft
    guard left > 0 else { return isLate.settle(.success(true)) }
    state.withLock { state in
      if state.isWatching { state.alarm = Alarm(after: .nanoseconds(left), by: clock) { self.arm(isLate) } }
    }
  }
}
