import Foundation

/// Where a cache reads how old its contents are. A test passes one that it can move, and need not sleep.
package struct TimeSource: Sendable {
  package static let system: TimeSource = TimeSource { .now }

  package let now: @Sendable () -> Nanoseconds

  /// Throws if the task is cancelled.
  package let sleep: @Sendable (Duration) async throws -> Void

  /// The time of day, moved as far as `now` has been.
  package var date: Date { Date() + (now() - .now).inSeconds }

  package init(now: @escaping @Sendable () -> Nanoseconds) {
    self.now = now
    sleep = Alarm.sleep
  }

  /// A user's clock, which starts at the present.
  package init(_ clock: some Clock<Duration>) {
    let (start, offset) = (clock.now, Nanoseconds.now)
    now = { offset.advanced(saturating: Nanoseconds(clamping: start.duration(to: clock.now))) }
    sleep = { try await clock.sleep(for: $0) }
  }
}
