/// A test's clock that time limits run on, in place of the real one.
package protocol LimitClock: AnyObject, Sendable {
  var reading: Nanoseconds { get }

  /// Returns what cancels the alarm.
  func setAlarm(after delay: Nanoseconds, _ action: @escaping @Sendable () -> Void) -> @Sendable () -> Void
}

extension Nanoseconds {
  package static func now(on clock: (any LimitClock)?) -> Nanoseconds { clock?.reading ?? .now }
}
