/// Another reader's body, with its ending changed.
struct MappedBody: BodySource {
  let reader: BodyReader
  var mapMetrics: @Sendable (TransferMetrics) -> TransferMetrics = { $0 }
  let mapError: @Sendable (TransportError) -> TransportError

  var ending: BodyEnding? { reader.ending?.map { $0.map(mapMetrics) }.mapError(mapError) }

  func abandon(with error: TransportError) { reader.close(with: error) }

  func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    do { return try await reader.refill(&chunk) } catch { throw mapError(error) }
  }
}
