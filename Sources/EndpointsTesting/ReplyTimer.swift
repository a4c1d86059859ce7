import EndpointCore

/// Times one scripted reply. On a test's clock it enforces the request's limits, as the engine would.
struct ReplyTimer: Sendable {
  let clock: TestClock?
  let request: TransportRequest

  /// Runs `work`, which is the time that the server takes in one phase.
  func run<Value: Sendable>(_ phase: Timeouts.Phase, _ work: @escaping @Sendable () async throws -> Value)
    async throws
    -> Value
  {
    guard let clock else { return try await work() }
    let (limit, timeout) = try limit(of: phase)
    let isLate = Promise<Bool>()
    let alarm =
      limit == .max ? nil : Alarm(after: .nanoseconds(limit), by: clock) { isLate.settle(.success(true)) }
    defer { alarm?.cancel() }
    return try await withThrowingTaskGroup { group in
      group.addTask {
        defer { isLate.settle(.success(false)) }
        return try await work()
      }
      defer { group.cancelAll() }
      if try await isLate.value { throw timeout }
      guard let value = try await group.next() else { throw TransportError.cancelled }
      return value
    }
  }

  func sleep(for delay: Duration) async throws {
    guard delay > .zero else { return }
    if let clock { try await clock.sleep(for: min(delay, .never)) } else { try await Alarm.sleep(for: delay) }
  }

  private func limit(of phase: Timeouts.Phase) throws(TransportError) -> (Nanoseconds, TransportError) {
    let timeouts = request.options.timeouts
    let own = Nanoseconds(
      clamping: phase == .idle ? timeouts.idle ?? Defaults.idle : timeouts.firstByte ?? Defaults.firstByte)
    guard own > 0 else { throw .zeroLimit(phase) }
    let left = request.timeLeft(in: TransportContext())
    let ending = own <= left ? phase : .total
    let message = "the scripted reply took longer than Timeouts.\(ending)"
    return (min(own, left), TransportError(kind: .notResponding, message: message, timeout: ending))
  }
}
