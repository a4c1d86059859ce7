/// A bounded buffer between a transport, which must never block, and the reader of a response's body.
package final class BodyPipe: Sendable {
  package enum Offer {
    case taken
    /// Nothing was taken. `onDrain` says when to offer the same bytes again.
    case full
  }

  private struct State {
    /// Not `Data`, which gives its memory up when it is emptied.
    var buffer: [UInt8] = []
    var end: Result<TransferMetrics, TransportError>?
    var reader: UnsafeContinuation<Void, Never>?
    var isWriterWaiting: Bool = false
  }

  private enum Step {
    case chunk(wakesWriter: Bool)
    case end(Result<TransferMetrics, TransportError>)
    case wait
  }

  private let state: Locked<State> = Locked(State())
  private let capacity: Int
  private let onDrain: @Sendable () -> Void
  private let onAbandon: @Sendable () -> Void

  package init(
    capacity: Int, onDrain: @escaping @Sendable () -> Void = {},
    onAbandon: @escaping @Sendable () -> Void = {}
  ) {
    self.capacity = capacity
    self.onDrain = onDrain
    self.onAbandon = onAbandon
  }

  /// Buffers bytes. The reader is woken by `flush`, so that one wake-up serves many offers.
  package func offer(_ bytes: UnsafeBufferPointer<UInt8>) -> Offer {
    state.withLock { state in
      guard state.end == nil else { return .taken }
      guard state.buffer.count < capacity else {
        state.isWriterWaiting = true
        return .full
      }
      state.buffer += bytes
      return .taken
    }
  }

  package func flush() { state.withLock { $0.reader.take() }?.resume() }

  /// Ends the body after what is buffered.
  package func finish(_ result: Result<TransferMetrics, TransportError>) {
    state.withLock { $0.end = $0.end ?? result }
    flush()
  }

  /// Ends the body now, and the transfer with it.
  func abandon() {
    let wasRunning = state.withLock { state in
      let wasRunning = state.end == nil
      if wasRunning || !state.buffer.isEmpty { state.end = .failure(.cancelled) }
      state.buffer = []
      return wasRunning
    }
    flush()
    if wasRunning { onAbandon() }
  }

  var end: Result<TransferMetrics, TransportError>? { state.withLock { $0.end } }

  /// Swaps `chunk` for all that is buffered, so that its memory is used again. Returns false at the end.
  func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    chunk.removeAll(keepingCapacity: true)
    while true {
      if Task.isCancelled { abandon() }
      switch take(into: &chunk) {
      case .chunk(let wakesWriter):
        if wakesWriter { onDrain() }
        return true
      case .end(let result):
        _ = try result.get()
        return false
      case .wait:
        await waitForWriter()
      }
    }
  }

  private func take(into empty: inout [UInt8]) -> Step {
    state.withLock { state in
      guard !state.buffer.isEmpty else { return state.end.map(Step.end) ?? .wait }
      defer { state.isWriterWaiting = false }
      swap(&state.buffer, &empty)
      return .chunk(wakesWriter: state.isWriterWaiting)
    }
  }

  private func waitForWriter() async {
    await withTaskCancellationHandler {
      await withUnsafeContinuation { continuation in
        let isReady = state.withLock { state in
          guard state.buffer.isEmpty && state.end == nil else { return true }
          state.reader = continuation
          return false
        }
        if isReady { continuation.resume() }
      }
    } onCancel: {
      abandon()
    }
  }
}
