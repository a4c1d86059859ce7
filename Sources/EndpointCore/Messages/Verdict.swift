/// Work that must wait until a load has accepted, decoded and verified its answer, such as storing that answer.
package struct Verdict: Sendable {
  package typealias Listener = @Sendable (_ isAccepted: Bool) async -> Void

  private var listeners: [(attempt: Int, hear: Listener)] = []

  func give(isAccepted: Bool) async { for listener in listeners { await listener.hear(isAccepted) } }

  /// A stream is accepted when it has been read to its proper end. Its reader waits for the listeners.
  func accept(_ response: TransportResponse) async {
    guard let reader = response.stream?.unreadReader else { return await give(isAccepted: true) }
    reader.observeEnd { ending in
      if case .success = ending { await give(isAccepted: true) } else { await give(isAccepted: false) }
    }
  }

  mutating func add(_ listener: @escaping Listener, in attempt: Int) { listeners.append((attempt, listener)) }

  /// Nil takes those of all attempts.
  mutating func take(attempt: Int?) -> Verdict {
    var taken = self
    taken.listeners.removeAll { $0.attempt != attempt ?? $0.attempt }
    listeners.removeAll { $0.attempt == attempt ?? $0.attempt }
    return taken
  }
}

extension TransportRequest {
  /// Has `listener` called once: with false if this attempt or its load fails, and otherwise with true.
  package func awaitVerdict(_ listener: @escaping Verdict.Listener) {
    load.progress?.addToVerdict(listener, in: attempt)
  }
}
