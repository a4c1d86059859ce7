/// How a body ended. It has metrics if a transfer of ours carried it.
package typealias BodyEnding = Result<TransferMetrics?, TransportError>

/// Where a `BodyReader` gets its bytes.
package protocol BodySource: Sendable {
  /// Replaces `chunk` with the next bytes, which are never none. Returns false at the end.
  nonisolated(nonsending) func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool

  /// Ends the body now, and whatever feeds it. A body that was read to its end keeps its ending.
  func abandon(with error: TransportError)

  /// Nil while more may arrive. Bytes may still be buffered ahead of it.
  var ending: BodyEnding? { get }
}
