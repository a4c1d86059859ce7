import Dispatch

/// A timer that stops when it is released.
///
/// `Task.sleep` wakes on the shared pool, which synchronous loads may have blocked. This does not.
/// Unchecked because a dispatch source is thread-safe but not marked so, and only `init` sets the variables.
package final class Alarm: @unchecked Sendable {
  private static let sharedQueue: DispatchQueue = DispatchQueue(label: "endpoint.alarms")
  private var source: (any DispatchSourceTimer)?
  private var cancelSimulated: (@Sendable () -> Void)?

  package init(
    after delay: Duration, repeats: Bool = false, on queue: DispatchQueue? = nil,
    action: @escaping @Sendable () -> Void
  ) {
    let span = Nanoseconds(clamping: delay)
    if let system = Simulated.system {
      cancelSimulated = system.schedule(after: span, repeats: repeats, action)
      return
    }
    let interval: DispatchTimeInterval = span == .max ? .never : .nanoseconds(Int(clamping: span))
    let source = DispatchSource.makeTimerSource(queue: queue ?? Self.sharedQueue)
    self.source = source
    source.schedule(
      deadline: span == .max ? .distantFuture : .now() + interval, repeating: repeats ? interval : .never)
    source.setEventHandler(handler: action)
    source.activate()
  }

  /// Nil is the real clock.
  package convenience init(
    after delay: Duration, by clock: (any LimitClock)?, action: @escaping @Sendable () -> Void
  ) {
    guard let clock else {
      self.init(after: delay, action: action)
      return
    }
    self.init(cancelledBy: clock.setAlarm(after: Nanoseconds(clamping: delay), action))
  }

  private init(cancelledBy cancel: @escaping @Sendable () -> Void) { cancelSimulated = cancel }

  deinit { cancel() }

  package func cancel() {
    source?.cancel()
    cancelSimulated?()
  }

  /// Throws `cancelled` if the task is.
  package static func sleep(for delay: Duration) async throws {
    try await Promise<Void>().value(within: delay, or: .success(()))
  }
}
