/// Lets a stream's `cancel()` reach whatever stands for it after reconnecting: a wait, or another reader.
final class StreamCancellation: Sendable {
  private let state: Locked<(isCancelled: Bool, action: (@Sendable () -> Void)?)> = Locked((false, nil))

  func cancel() {
    state.withLock { state in
      state.isCancelled = true
      return state.action.take()
    }?()
  }

  func follow(_ reader: BodyReader) { setAction { [weak reader] in reader?.close() } }

  func sleep(for delay: Duration) async throws {
    let promise = Promise<Void>()
    setAction { promise.settle(.failure(TransportError.cancelled)) }
    try await promise.value(within: delay, or: .success(()))
  }

  private func setAction(_ action: @escaping @Sendable () -> Void) {
    let isCancelled = state.withLock { state in
      state.action = action
      return state.isCancelled
    }
    if isCancelled { action() }
  }
}
