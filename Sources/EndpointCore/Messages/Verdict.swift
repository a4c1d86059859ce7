/// Work that must wait until a load has accepted, decoded and verified its answer, such as storing that answer.
package struct Verdict: Sendable {
  package typealias Listener = @Sendable (_ isAccepted: Bool) async -> Void

  /// One call of `Attempt.send`.
  struct Send: Equatable, Sendable {
    var attempt: Int
    /// Tells apart the sends of a user's decorator, which share an attempt. Otherwise zero.
    var serial: Int32 = 0
    /// Whether it is for another URL than its decorator was asked for.
    var isAside: Bool = false
  }

  private var listeners: [(send: Send, hear: Listener)] = []

  func give(isAccepted: Bool) async { for listener in listeners { await listener.hear(isAccepted) } }

  /// A stream is accepted when it has been read to its proper end. Its reader waits for the listeners.
  func accept(_ response: TransportResponse) async {
    guard let reader = response.stream?.unreadReader else {
      return await accept(answerOf: response.sendSerial)
    }
    reader.observeEnd { [serial = response.sendSerial] ending in
      if case .success = ending { await accept(answerOf: serial) } else { await give(isAccepted: false) }
    }
  }

  /// An answer that a decorator has passed over for another was not accepted. A response that it built has no serial.
  private func accept(answerOf serial: Int32) async {
    for (send, hear) in listeners { await hear(serial == 0 || send.serial == serial || send.isAside) }
  }

  mutating func add(_ listener: @escaping Listener, for send: Send) { listeners.append((send, listener)) }

  /// Nil takes those of all sends.
  mutating func take(_ send: Send?) -> Verdict {
    var taken = self
    taken.listeners.removeAll { $0.send != send ?? $0.send }
    listeners.removeAll { $0.send == send ?? $0.send }
    return taken
  }
}

extension TransportRequest {
  var currentSend: Verdict.Send { load.decoratorsSend ?? Verdict.Send(attempt: attempt) }

  /// Has `listener` called once: with true if its load accepts the answer that this request leads to.
  package func awaitVerdict(_ listener: @escaping Verdict.Listener) {
    progress?.addToVerdict(listener, for: currentSend)
  }
}
