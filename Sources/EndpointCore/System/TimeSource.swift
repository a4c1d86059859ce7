import Foundation

/// Where a cache reads how old its contents are. A test passes one that it can move, and need not sleep.
package struct TimeSource: Sendable {
  package static let system: TimeSource = TimeSource(now: { .now }, sleep: Alarm.sleep, start: nil)

  package let now: @Sendable () -> Nanoseconds

  /// Throws if the task is cancelled.
  package let sleep: @Sendable (Duration) async throws -> Void

  /// A test's dates count from here. Asking the real clocks each time would add their jitter.
  private let start: (sinceReferenceDate: Double, time: Nanoseconds)?

  /// The time of day, moved as far as `now` has been.
  package var date: Date {
    guard let start else { return .current }
    return Date(timeIntervalSinceReferenceDate: start.sinceReferenceDate + (now() - start.time).inSeconds)
  }
}

extension TimeSource {
  package init(now: @escaping @Sendable () -> Nanoseconds) {
    self.init(now: now, sleep: Alarm.sleep, start: (Date.timeIntervalSinceReferenceDate, .now))
  }

  /// A user's clock, which starts at the present.
  package init(_ clock: some Clock<Duration>) {
    let (start, offset) = (clock.now, Nanoseconds.now)
    self.init(
      now: { offset.advanced(saturating: Nanoseconds(clamping: start.duration(to: clock.now))) },
      sleep: { try await clock.sleep(for: $0) }, start: (Date.timeIntervalSinceReferenceDate, offset))
  }
}
