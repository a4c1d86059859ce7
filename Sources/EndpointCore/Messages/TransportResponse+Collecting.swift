extension TransportResponse {
  /// Reads a body into memory, and brings the metrics up to its end.
  package mutating func collect(_ reader: BodyReader, by plan: BodyPlan) async throws(TransportError) {
    var collector = BodyCollector(plan)
    defer { reader.close() }
    do {
      try await collector.append(contentsOf: reader)
    } catch {
      guard plan.isDispensable && error.kind != .cancelled && error.kind != .shutDown else { throw error }
      isTruncated = true
    }
    attachment = nil
    body = collector.data
    isTruncated = isTruncated || collector.isTruncated
    metrics = reader.finalMetrics(or: metrics)
    metrics.bytesReceived = Int64(body.count)
  }
}
