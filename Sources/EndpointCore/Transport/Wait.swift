/// The one way for a load to wait. Every wait ends at the load's deadline, on cancellation and at shutdown.
///
/// Its errors say that the request was not sent, unless `requestWasSent` is set.
package struct Wait: Sendable {
  private struct LimitPassed: Error {}

  package private(set) var deadline: Nanoseconds = .max
  package var requestWasSent: Bool = false
  private var subject: String = ""
  private var timeoutKind: TransportError.Kind = .resources
  private var shutdown: Latch?
  private let context: TransportContext

  /// A wait with no deadline, for work that belongs to no one load.
  package init(in context: TransportContext) {
    self.context = context
    shutdown = context.shutdown?.latch
  }

  /// `subject` is such as "a token". At the deadline the wait fails as `timeoutKind`.
  package init(
    for subject: String, by request: TransportRequest, in context: TransportContext,
    timeoutKind: TransportError.Kind = .resources
  ) throws(TransportError) {
    guard request.total(in: context) > 0 else { throw .zeroLimit(.total) }
    self.init(in: context)
    self.subject = subject
    self.timeoutKind = timeoutKind
    deadline = request.expiry(in: context)
  }

  /// The same for an attempt that is under way, which a shutdown lets go on for its grace period.
  package var throughGracePeriod: Wait {
    var wait = self
    wait.shutdown = context.attempts?.graceEnd ?? shutdown
    return wait
  }

  package var timeLeft: Nanoseconds { deadline == .max ? .max : max(0, deadline - now) }

  /// The reading of the clock that `deadline` is on.
  package var now: Nanoseconds { .now(on: context.limitClock) }

  /// Throws if a wait would end at once.
  package func check() throws(TransportError) {
    if Task.isCancelled { throw .cancelled.sent(requestWasSent) }
    if shutdown?.isOpen == true { throw .shutDown.sent(requestWasSent) }
    if timeLeft == 0 { throw timeout }
  }

  package func value<Value>(of promise: Promise<Value>) async throws -> Value {
    let stopListening = shutdown?.listen {
      promise.settle(.failure(TransportError.shutDown.sent(requestWasSent)))
    }
    let alarm =
      deadline == .max
      ? nil
      : Alarm(after: .nanoseconds(timeLeft), by: context.limitClock) { promise.settle(.failure(timeout)) }
    defer { _ = (stopListening?(), alarm?.cancel()) }
    do {
      return try await promise.value
    } catch let error as TransportError where error.kind == .cancelled {
      throw error.sent(requestWasSent)
    }
  }

  /// Nil if `limit` passes first.
  package func value<Value>(of promise: Promise<Value>, within limit: Nanoseconds) async throws -> Value? {
    let alarm =
      limit < timeLeft
      ? Alarm(after: .nanoseconds(limit), by: context.limitClock) { promise.settle(.failure(LimitPassed())) }
      : nil
    defer { alarm?.cancel() }
    do { return try await value(of: promise) } catch is LimitPassed { return nil }
  }

  /// Returns false if `limit` passes first.
  package func until(_ latch: Latch, within limit: Nanoseconds = .max) async throws -> Bool {
    let opened = Promise<Void>()
    let stopListening = latch.listen { opened.settle(.success(())) }
    defer { stopListening() }
    return try await value(of: opened, within: limit) != nil
  }

  /// Sleeps on the transport's clock. Settling `wakeUp` ends that early.
  package func sleep(for span: Duration, orUntil wakeUp: Promise<Void> = Promise()) async throws {
    try check()
    let cancel = context.time.schedule(span) { wakeUp.settle(.success(())) }
    defer { cancel() }
    try await value(of: wakeUp)
  }

  private var timeout: TransportError {
    TransportError(
      kind: timeoutKind,
      message:
        "the total time ran out while waiting for \(subject). Raise Timeouts.total if it needs longer.",
      timeout: .total, requestWasSent: requestWasSent)
  }
}
