import EndpointCore

/// When one origin may next get a request. It reads no clock itself.
package struct Pace {
  /// Timers fire late. At high rates that would lower the rate, so this much of it is made up for.
  private static let timerSlack: Nanoseconds = .second / 200

  package let interval: Nanoseconds
  /// How far requests may run ahead of an even pace.
  private let lead: Nanoseconds
  /// When the next request would be due at an even pace.
  private var evenTime: Nanoseconds = 0
  package private(set) var holdEnd: Nanoseconds = 0

  /// Both must be above zero.
  package init(perSecond rate: Double, burst: Int) {
    let longest = 1e18
    interval = Nanoseconds(min(1e9 / rate, longest).rounded(.up))
    lead = Nanoseconds(min(Double(interval) * Double(burst - 1), longest))
  }

  package var dueTime: Nanoseconds { max(evenTime - lead, holdEnd) }

  /// Whether it is as if it had never been used.
  func isRested(at now: Nanoseconds) -> Bool { max(evenTime, holdEnd) <= now }

  package mutating func spend(at now: Nanoseconds, hasWaited: Bool = false) {
    let slack = hasWaited && interval <= Self.timerSlack ? Self.timerSlack : 0
    evenTime = max(evenTime, now - slack).advanced(saturating: interval)
  }

  /// Takes back a turn that was not used.
  mutating func refund() { evenTime -= min(interval, evenTime) }

  /// No burst follows a hold, as the server has just said that it had too many.
  package mutating func hold(until time: Nanoseconds) {
    holdEnd = max(holdEnd, time)
    evenTime = max(evenTime, holdEnd.advanced(saturating: lead))
  }
}
