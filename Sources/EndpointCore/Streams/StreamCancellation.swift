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

  func sleep(for delay: Duration, in context: TransportContext) async throws {
    let promise = Promise<Void>()
    setAction { promise.settle(.failure(TransportError.cancelled)) }
    var wait = Wait(in: context)
    wait.requestWasSent = true
    try await wait.sleep(for: delay, orUntil: promise)
  }

  private func setAction(_ action: @escaping @Sendable () -> Void) {
    let isCancelled = state.withLock { state in
      state.action = action
      return state.isCancelled
    }
    if isCancelled { action() }
  }
}
