/// A result that arrives once, for one waiter. The first of `settle` and the waiter's cancellation wins.
package final class Promise<Value: Sendable>: Sendable {
  private struct State {
    var result: Result<Value, any Error>?
    var waiter: CheckedContinuation<Value, any Error>?
  }

  private let state: Locked<State> = Locked(State())

  package init() {}

  package func settle(_ result: Result<Value, any Error>) {
    let waiter = state.withLock { state -> CheckedContinuation<Value, any Error>? in
      guard state.result == nil else { return nil }
      state.result = result
      return state.waiter.take()
    }
    waiter?.resume(with: result)
  }

  package var value: Value {
    get async throws {
      try await withTaskCancellationHandler {
        try await withCheckedThrowingContinuation { continuation in
          let result = state.withLock { state in
            if state.result == nil { state.waiter = continuation }
            return state.result
          }
          if let result { continuation.resume(with: result) }
        }
      } onCancel: {
        settle(.failure(TransportError.cancelled))
      }
    }
  }

  /// The value, or else `fallback` once `delay` has passed.
  package func value(
    within delay: Duration, by clock: (any LimitClock)? = nil, or fallback: Result<Value, any Error>
  ) async throws -> Value {
    let alarm = Alarm(after: delay, by: clock) { self.settle(fallback) }
    defer { alarm.cancel() }
    return try await value
  }
}
