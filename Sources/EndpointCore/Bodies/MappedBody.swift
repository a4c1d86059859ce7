/// Another reader's body, with its ending changed.
package struct MappedBody: BodySource {
  private let reader: BodyReader
  private let mapMetrics: @Sendable (TransferMetrics) -> TransferMetrics
  private let mapError: @Sendable (TransportError) -> TransportError

  package init(
    reader: BodyReader, mapMetrics: @escaping @Sendable (TransferMetrics) -> TransferMetrics = { $0 },
    mapError: @escaping @Sendable (TransportError) -> TransportError
  ) {
    (self.reader, self.mapMetrics, self.mapError) = (reader, mapMetrics, mapError)
  }

  package var ending: BodyEnding? { reader.ending?.map { $0.map(mapMetrics) }.mapError(mapError) }

  package func abandon(with error: TransportError) { reader.close(with: error) }

  package nonisolated(nonsending) func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    do { return try await reader.refill(&chunk) } catch { throw mapError(error) }
  }
}
