/// A transport that makes hops wait for connection slots, and lets the gate decide when one has its slot.
package protocol QueueingTransport: BuiltInTransport {
  /// A hop whose load has a claim to go first is put ahead of those that wait.
  func makeExchange(for hop: TransportRequest) throws -> any HopExchange
}

/// One hop's stay in such a transport. Its calls come from one task, in turn.
package protocol HopExchange: AnyObject, Sendable {
  /// Returns when the hop has its slot. It then keeps that, also past its end, until `releaseSlot`.
  func awaitSlot() async throws

  /// Sends the hop as it is now. Nil if it had to wait first: it then has its slot, and nothing was sent.
  func send(_ hop: TransportRequest) async throws -> TransportResponse?

  /// Ends a hop that has not been sent. A response's body goes on arriving.
  func releaseSlot()
}
