import Foundation

/// The clock that features wait and age on. A test passes one that it can move, and need not sleep.
package struct TimeSource: Sendable {
  /// Calls the action after a time, and returns what cancels that.
  package typealias Scheduler = @Sendable (Duration, @escaping @Sendable () -> Void) -> @Sendable () -> Void

  package static let system: TimeSource = TimeSource(
    now: { .now },
    schedule: { delay, action in { [alarm = Alarm(after: delay, action: action)] in alarm.cancel() } },
    start: nil)

  package let now: @Sendable () -> Nanoseconds
  package let schedule: Scheduler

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
    self.init(now: now, schedule: Self.system.schedule, start: (Date.timeIntervalSinceReferenceDate, .now))
  }

  package init(now: @escaping @Sendable () -> Nanoseconds, scheduler: @escaping Scheduler) {
    self.init(now: now, schedule: scheduler, start: (Date.timeIntervalSinceReferenceDate, now()))
  }

  /// A user's clock, which starts at the present.
  package init(_ clock: some Clock<Duration>) {
    let (start, offset) = (clock.now, Nanoseconds.now)
    self.init(
      now: { offset.advanced(saturating: Nanoseconds(clamping: start.duration(to: clock.now))) },
      schedule: { delay, action in
        let task = Task(executorPreference: WorkerExecutor.background) {
          [end = clock.now.advanced(by: delay)] in
          try await clock.sleep(until: end, tolerance: nil)
          action()
        }
        return { task.cancel() }
      }, start: (Date.timeIntervalSinceReferenceDate, offset))
  }
}
