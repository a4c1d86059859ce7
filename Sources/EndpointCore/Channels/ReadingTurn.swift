import Synchronization

/// Refuses a second reader, as two would each get some of the messages, in no order.
package struct ReadingTurn: ~Copyable, Sendable {
  private let isTaken: Atomic<Bool> = Atomic(false)

  package init() {}

  package func begin() throws(TransportError) {
    guard !isTaken.exchange(true, ordering: .acquiring) else {
      throw TransportError(
        kind: .invalidRequest,
        message: "another task is already receiving. A connection has one reader at a time.")
    }
  }

  package func end() { isTaken.store(false, ordering: .releasing) }
}
