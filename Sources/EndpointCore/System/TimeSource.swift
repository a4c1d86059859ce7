import Foundation

/// Where a cache reads how old its contents are. A test passes one that it can move, and need not sleep.
package struct TimeSource: Sendable {
  package static let system: TimeSource = TimeSource { .now }

  package let now: @Sendable () -> Nanoseconds

  /// The time of day, moved as far as `now` has been.
  package var date: Date { Date() + (now() - .now).inSeconds }

  package init(now: @escaping @Sendable () -> Nanoseconds) { self.now = now }
}
