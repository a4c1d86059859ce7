/// What any number of tasks have sent and the loop has not taken. A sender waits while it is full, in order of arrival.
///
/// An item goes in whole or not at all, so a cancelled sender leaves nothing behind.
package final class Outbox: Sendable {
  private typealias Sender = UnsafeContinuation<TransportError?, Never>

  /// Unchecked because the outbox's lock guards it.
  private final class Waiter: @unchecked Sendable {
    /// Nil before the wait and after it.
    var entry: (item: WireMessage, sender: Sender)?
  }

  private struct State {
    var items: [WireMessage] = []
    var weight: Int = 0
    var waiters: FIFO<Waiter> = FIFO()
    var cancelledCount: Int = 0
    var refusal: TransportError?
    /// The loop last found nothing here, and will not look again by itself.
    var isLoopIdle: Bool = true

    mutating func admit(_ item: WireMessage) {
      items.append(item)
      weight += item.weight
    }
  }

  static var capacity: Int { 256 << 10 }
  private let state: Locked<State> = Locked(State())
  private let wakeLoop: UpgradedChannel.Action

  package init(wakeLoop: @escaping UpgradedChannel.Action) { self.wakeLoop = wakeLoop }

  /// Returns once the item is queued.
  package nonisolated(nonsending) func add(_ item: WireMessage) async throws(TransportError) {
    guard !Task.isCancelled else { throw .cancelled.sent(false) }
    if let result = offer(item, orKeep: nil) { return try result.get() }
    let waiter = Waiter()
    let failure = await withTaskCancellationHandler {
      await withUnsafeContinuation { (sender: Sender) in
        switch offer(item, orKeep: (waiter, sender)) {
        case .success: sender.resume(returning: nil)
        case .failure(let failure): sender.resume(returning: failure)
        case nil: break
        }
      }
    } onCancel: {
      cancel(waiter)
    }
    if let failure { throw failure }
  }

  private func offer(_ item: WireMessage, orKeep wait: (Waiter, Sender)?) -> Result<Void, TransportError>? {
    var wakes = false
    defer { if wakes { wakeLoop() } }
    return state.withLock { state in
      if let refusal = state.refusal { return .failure(refusal) }
      // Waiters are admitted as soon as there is room, so there are none now.
      if state.weight < Self.capacity {
        state.admit(item)
        wakes = exchange(&state.isLoopIdle, with: false)
        return .success(())
      }
      guard let (waiter, sender) = wait else { return nil }
      guard !Task.isCancelled else { return .failure(.cancelled.sent(false)) }
      waiter.entry = (item, sender)
      state.waiters.append(waiter)
      return nil
    }
  }

  private func cancel(_ waiter: Waiter) {
    let entry = state.withLock { state -> (item: WireMessage, sender: Sender)? in
      guard let entry = waiter.entry.take() else { return nil }
      state.cancelledCount += 1
      // Senders that time out again and again must not pile up behind a peer that never reads.
      if state.cancelledCount > state.waiters.count / 2 {
        state.waiters.removeAll { $0.entry == nil }
        state.cancelledCount = 0
      }
      return entry
    }
    entry?.sender.resume(returning: .cancelled.sent(false))
  }

  /// Swaps the empty `batch` for all that is queued. If that is nothing, the next item wakes the loop.
  func drain(into batch: inout [WireMessage]) {
    var admitted: [Sender] = []
    state.withLock { state in
      swap(&state.items, &batch)
      state.weight = 0
      state.isLoopIdle = batch.isEmpty
      if batch.isEmpty && state.items.capacity > 64 { state.items = [] }
      while state.weight < Self.capacity, let waiter = state.waiters.popFirst() {
        guard let entry = waiter.entry.take() else {
          state.cancelledCount -= 1
          continue
        }
        state.admit(entry.item)
        admitted.append(entry.sender)
      }
    }
    if batch.isEmpty && batch.capacity > 64 { batch = [] }
    for sender in admitted { sender.resume(returning: nil) }
  }

  /// Fails those who wait and those who come later. What is queued stays. The first refusal stands.
  package func finish(refusingWith failure: TransportError) {
    var refused: [Sender] = []
    let refusal = failure.sent(false)
    state.withLock { state in
      state.refusal = state.refusal ?? refusal
      while let waiter = state.waiters.popFirst() {
        if let entry = waiter.entry.take() { refused.append(entry.sender) }
      }
      state.cancelledCount = 0
    }
    for sender in refused { sender.resume(returning: refusal) }
  }

  /// The same, and frees what is queued.
  package func abandon(refusingWith failure: TransportError) {
    finish(refusingWith: failure)
    state.withLock { $0.items = [] }
  }
}

/// The loop's end of an `Outbox`, which takes the lock once for many items.
package struct OutboxCursor {
  /// Last first, so that each item is freed as it is taken.
  private var batch: [WireMessage] = []

  package init() {}

  package mutating func next(from outbox: Outbox) -> WireMessage? {
    if batch.isEmpty {
      outbox.drain(into: &batch)
      batch.reverse()
    }
    return batch.popLast()
  }
}
