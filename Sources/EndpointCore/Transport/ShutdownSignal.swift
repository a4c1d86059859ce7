/// Tells decorators that their transport is shutting down, so that they stop waiting.
public final class ShutdownSignal: Sendable {
  private struct State {
    var hasFired: Bool = false
    var waiters: [ObjectIdentifier: Promise<Void>] = [:]
  }

  private let state: Locked<State> = Locked(State())

  /// A signal that has not fired.
  public init() {}

  /// Whether shutdown has begun.
  public var hasFired: Bool { state.withLock { $0.hasFired } }

  /// Announces the shutdown. Only the transport that owns the signal should call it.
  public func fire() {
    let waiters = state.withLock { state in
      state.hasFired = true
      return state.waiters.values
    }
    for waiter in waiters { waiter.settle(.success(())) }
  }

  /// Returns when shutdown begins. Throws if the task is cancelled first.
  public func wait() async throws { try await whileRegistered { try await $0.value } }

  /// Throws `shutDown` if the signal fires first.
  func sleep(for delay: Duration) async throws {
    try await whileRegistered { try await $0.value(within: delay, or: .success(())) }
    if hasFired { throw TransportError.shutDown }
  }

  private func whileRegistered(_ wait: (Promise<Void>) async throws -> Void) async throws {
    let promise = Promise<Void>()
    let hasFired = state.withLock { state in
      state.waiters[ObjectIdentifier(promise)] = promise
      return state.hasFired
    }
    defer { state.withLock { $0.waiters[ObjectIdentifier(promise)] = nil } }
    if !hasFired { try await wait(promise) }
  }
}

extension TransportContext {
  /// Runs a cancellable wait, ending it early with `shutDown`.
  package func untilShutdown<Value: Sendable>(
    _ wait: @escaping @Sendable () async throws -> Value
  ) async throws -> Value {
    guard let shutdown else { return try await wait() }
    return try await withThrowingTaskGroup { group in
      group.addTask(operation: wait)
      group.addTask {
        try await shutdown.wait()
        throw TransportError.shutDown
      }
      defer { group.cancelAll() }
      guard let value = try await group.next() else { throw TransportError.cancelled }
      return value
    }
  }
}
