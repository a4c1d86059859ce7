/// What an upgraded connection has received and its one reader has not taken. The loop stops reading while it is full.
package final class Inbox: Sendable {
  private typealias Reader = UnsafeContinuation<Result<WireMessage?, TransportError>, Never>

  private struct State {
    var items: FIFO<WireMessage> = FIFO()
    var weight: Int = 0
    var ending: Result<WireMessage?, TransportError>?
    var reader: Reader?
    /// The reader has taken an item and has not asked for the next.
    var isReaderBusy: Bool = false
    var isPaused: Bool = false
    var awaitsReader: Bool = false
  }

  static var capacity: Int { 256 << 10 }
  private let state: Locked<State> = Locked(State())
  private let wakeLoop: UpgradedChannel.Action

  package init(wakeLoop: @escaping UpgradedChannel.Action) { self.wakeLoop = wakeLoop }

  /// Whether there is room. After false, the loop is woken when half is free.
  package var hasRoom: Bool { state.withLock { !$0.isPaused } }

  /// Whether the reader has dealt with all items. After false, the loop is woken when it has.
  package var isCaughtUp: Bool {
    state.withLock { state in
      state.awaitsReader = state.ending == nil && (state.isReaderBusy || !state.items.isEmpty)
      return !state.awaitsReader
    }
  }

  /// Takes the items even if they are too many, and returns whether there is room for more.
  package func add(_ batch: [WireMessage]) -> Bool {
    let (delivery, hasRoom) = state.withLock { state -> ((Reader, WireMessage)?, Bool) in
      guard state.ending == nil else { return (nil, true) }
      var delivery: (Reader, WireMessage)?
      for item in batch {
        if let reader = state.reader.take() {
          delivery = (reader, item)
          state.isReaderBusy = true
        } else {
          state.items.append(item)
          state.weight += item.weight
        }
      }
      if state.weight >= Self.capacity { state.isPaused = true }
      return (delivery, !state.isPaused)
    }
    if let (reader, item) = delivery { reader.resume(returning: .success(item)) }
    return hasRoom
  }

  /// Ends the items, after those that are here. The first ending stands.
  package func finish(_ failure: TransportError?) { end(failure, dropsItems: false) }

  /// Ends them now, and drops those that are here.
  package func abandon(_ failure: TransportError?) { end(failure, dropsItems: true) }

  private func end(_ failure: TransportError?, dropsItems: Bool) {
    let ending: Result<WireMessage?, TransportError> = failure.map { .failure($0) } ?? .success(nil)
    let reader = state.withLock { state in
      if dropsItems { (state.items, state.weight, state.ending) = (FIFO(), 0, nil) }
      state.ending = state.ending ?? ending
      state.isPaused = false
      return state.reader.take()
    }
    reader?.resume(returning: ending)
  }

  /// The next item. Cancelling the task throws, and loses none.
  package nonisolated(nonsending) func next() async throws(TransportError) -> WireMessage? {
    guard !Task.isCancelled else { throw .cancelled }
    if let result = poll(orKeep: nil) { return try result.get() }
    return try await withTaskCancellationHandler {
      await withUnsafeContinuation { reader in
        if let result = poll(orKeep: reader) { reader.resume(returning: result) }
      }
    } onCancel: {
      state.withLock { $0.reader.take() }?.resume(returning: .failure(.cancelled))
    }.get()
  }

  private func poll(orKeep reader: Reader?) -> Result<WireMessage?, TransportError>? {
    var wakes = false
    defer { if wakes { wakeLoop() } }
    return state.withLock { state in
      if let item = state.items.popFirst() {
        state.weight -= item.weight
        state.isReaderBusy = true
        wakes = state.weight <= Self.capacity / 2 && exchange(&state.isPaused, with: false)
        return .success(item)
      }
      state.isReaderBusy = false
      wakes = exchange(&state.awaitsReader, with: false)
      guard state.ending == nil, let reader else { return state.ending }
      // The cancellation handler may have run before the reader was here.
      guard !Task.isCancelled else { return .failure(.cancelled) }
      assert(state.reader == nil, "A ReadingTurn admits one reader.")
      state.reader = reader
      return nil
    }
  }
}
