/// Something that happens once, for any number of listeners. They hear of it in the order in which they came.
package final class Latch: Sendable {
  private struct State {
    var isOpen: Bool = false
    var listeners: [UInt64: @Sendable () -> Void] = [:]
    var lastID: UInt64 = 0
  }

  private let state: Locked<State> = Locked(State())

  package init() {}

  package var isOpen: Bool { state.withLock { $0.isOpen } }

  package func open() {
    let listeners = state.withLock { state in
      state.isOpen = true
      return exchange(&state.listeners, with: [:])
    }
    for (_, listener) in listeners.sorted(by: { $0.key < $1.key }) { listener() }
  }

  /// Throws if the task is cancelled first.
  package func wait() async throws {
    let opened = Promise<Void>()
    let stopListening = listen { opened.settle(.success(())) }
    defer { stopListening() }
    try await opened.value
  }

  /// Calls `listener` when the latch opens, which may be at once. Returns what removes it.
  package func listen(_ listener: @escaping @Sendable () -> Void) -> () -> Void {
    let id = state.withLock { state -> UInt64? in
      guard !state.isOpen else { return nil }
      state.lastID += 1
      state.listeners[state.lastID] = listener
      return state.lastID
    }
    if id == nil { listener() }
    return { [state] in _ = id.flatMap { id in state.withLock { $0.listeners.removeValue(forKey: id) } } }
  }
}
