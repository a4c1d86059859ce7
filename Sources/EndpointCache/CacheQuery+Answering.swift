import EndpointCore
import Foundation

extension CacheQuery {
  /// A stored response as a hop's, under the request's own limits.

  nonisolated(nonsending) func answer(
    with entry: CacheEntry, as outcome: ResponseCache.Outcome, at now: Double,
    metrics: TransferMetrics = TransferMetrics()
  ) async throws -> TransportResponse {
    var response = TransportResponse(statusCode: entry.head.status, headers: entry.head.headers)
    response.headers.add("Age", String(Int(min(entry.head.age(at: now), CacheControl.longestSpan))))
    var plan = BodyRules(options).plan(for: request, status: entry.head.status, headers: entry.head.headers)
    if entry.head.headers.hasContentCoding && options.decompresses != false { plan = plan.beforeDecoding }
    guard plan.truncates || entry.body.count <= plan.limit else { throw plan.tooLarge }
    if plan.isStreamed {
      if case .file(_, _, let lease) = entry.body { request.load.download?.files.put(lease) }
      response.stream = TransportBody(reader: BodyReader(TransportBody.pipe(entry.body.produce)))
    } else if case .bytes(let data) = entry.body, data.count <= plan.limit {
      response.body = data
    } else {
      try await response.collect(BodyReader(TransportBody.pipe(entry.body.produce)), by: plan)
    }
    response.metrics = metrics
    response.metrics.bytesReceived = Int64(response.body.count)
    response.metrics.cache = outcome
    return response
  }
}
