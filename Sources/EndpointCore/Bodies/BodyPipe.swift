import Foundation

/// A bounded buffer for a body in either direction, between one writer and one reader.
///
/// A task on either side waits, in `write` or `refill`. The event loop must never wait, so it uses `offer` or
/// `poll`, and is called back when it can go on.
package final class BodyPipe: BodySource {
  package typealias Producer =
    @Sendable (_ write: (Data) async throws -> Void) async throws(TransportError) -> Void

  package enum Offer {
    case taken
    /// Nothing was taken. `onDrain` says when to offer the same bytes again.
    case full
  }

  package enum Reading {
    case chunk
    case end(BodyEnding)
    case nothingYet
  }

  private typealias Action = @Sendable () -> Void

  private struct State {
    /// Not `Data`, which gives its memory up when it is emptied.
    var buffer: [UInt8] = []
    var ending: BodyEnding?
    var wakeReader: Action?
    var wakeWriter: Action?
    var stopWriter: (@Sendable (TransportError) -> Void)?
    var unstartedProducer: Producer?
  }

  private let state: Locked<State>
  private let capacity: Int
  private let onDrain: Action?

  /// A pipe that the loop writes to.
  package init(
    capacity: Int, onDrain: @escaping @Sendable () -> Void,
    onAbandon: @escaping @Sendable (TransportError) -> Void
  ) {
    self.capacity = capacity
    self.onDrain = onDrain
    state = Locked(State(stopWriter: onAbandon))
  }

  /// A pipe that a task writes to. The task starts with the first read, and is cancelled if the reader leaves.
  package init(capacity: Int, producer: @escaping Producer) {
    self.capacity = capacity
    onDrain = nil
    state = Locked(State(unstartedProducer: producer))
  }

  /// A pipe that already holds the whole body.
  package init(whole body: Data) {
    capacity = .max
    onDrain = nil
    state = Locked(State(buffer: Array(body), ending: .success(nil)))
  }

  package var ending: BodyEnding? { state.withLock { $0.ending } }

  /// Buffers bytes. The reader is woken by `flush`, so that one wake-up serves many offers.
  package func offer(_ bytes: UnsafeBufferPointer<UInt8>) -> Offer {
    state.withLock { state in
      guard state.ending == nil else { return .taken }
      guard state.buffer.count < capacity else {
        state.wakeWriter = onDrain
        return .full
      }
      state.buffer += bytes
      return .taken
    }
  }

  package func flush() { state.withLock { $0.wakeReader.take() }?() }

  /// Ends the body after what is buffered.
  package func finish(_ ending: BodyEnding) {
    state.withLock { state in
      state.ending = state.ending ?? ending
      state.stopWriter = nil
    }
    flush()
  }

  package func abandon(with error: TransportError) {
    let old = state.withLock { state in
      let ending = state.buffer.isEmpty ? state.ending : nil
      return exchange(&state, with: State(ending: ending ?? .failure(error)))
    }
    old.wakeReader?()
    if onDrain == nil { old.wakeWriter?() }
    old.stopWriter?(error)
  }

  /// Swaps `chunk` for all that is buffered, so that its memory is used again. With nothing yet, `wake` is called later.
  package func poll(_ chunk: inout [UInt8], orCall wake: (@Sendable () -> Void)?) -> Reading {
    chunk.removeAll(keepingCapacity: true)
    let (reading, wakeWriter) = state.withLock { state -> (Reading, Action?) in
      guard state.buffer.isEmpty else {
        swap(&state.buffer, &chunk)
        return (.chunk, state.wakeWriter.take())
      }
      if let ending = state.ending { return (.end(ending), nil) }
      if let producer = state.unstartedProducer.take() { state.stopWriter = start(producer) }
      state.wakeReader = wake
      return (.nothingYet, nil)
    }
    wakeWriter?()
    return reading
  }

  package nonisolated(nonsending) func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    while true {
      if Task.isCancelled { abandon(with: .cancelled) }
      switch poll(&chunk, orCall: nil) {
      case .chunk: return true
      case .end(let ending):
        _ = try ending.get()
        return false
      case .nothingYet:
        await withTaskCancellationHandler {
          await suspend(in: \.wakeReader) { $0.buffer.isEmpty }
        } onCancel: {
          abandon(with: .cancelled)
        }
      }
    }
  }

  /// Returns what cancels it. A source may react to that with code of its own, so it never happens on the loop.
  private func start(_ producer: @escaping Producer) -> @Sendable (TransportError) -> Void {
    let task = Task(executorPreference: WorkerExecutor.background) { [self] in
      do throws(TransportError) {
        try await producer(write)
        finish(.success(nil))
      } catch {
        finish(.failure(error))
      }
    }
    return { _ in WorkerExecutor.background.run { task.cancel() } }
  }

  private func write(_ data: Data) async throws {
    state.withLock { state in
      if state.ending == nil { data.withUnsafeBytes { state.buffer += $0 } }
    }
    flush()
    await suspend(in: \.wakeWriter) { $0.buffer.count >= capacity }
    if ending != nil { throw TransportError.cancelled }
  }

  private nonisolated(nonsending) func suspend(
    in slot: WritableKeyPath<State, Action?>, if mustWait: (State) -> Bool
  ) async {
    await withUnsafeContinuation { continuation in
      let waits = state.withLock { state in
        guard state.ending == nil && mustWait(state) else { return false }
        state[keyPath: slot] = { continuation.resume() }
        return true
      }
      if !waits { continuation.resume() }
    }
  }
}
