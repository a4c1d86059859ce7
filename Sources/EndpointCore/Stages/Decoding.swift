/// The stage that undoes a response's `Content-Encoding`, off the event loop and under the load's limits.
package final class Decoding: Sendable {
  private let next: Hop
  private let transport: TransportContext

  package init(next: Hop, transport: TransportContext) {
    self.next = next
    self.transport = transport
  }

  @inline(__always) nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    let response = try await next.send(request)
    guard transport.isEngine, let header = response.headers["Content-Encoding"] else { return response }
    return try await decode(response, to: request, codings: ContentCoding.list(in: header))
  }

  @inline(never) private func decode(
    _ coded: TransportResponse, to request: TransportRequest, codings: [ContentCoding]
  )
    async throws -> TransportResponse
  {
    let options = request.options.merged(over: transport.options)
    guard !codings.isEmpty, options.decompresses != false,
      coded.stream != nil || !coded.body.isEmpty || coded.hasUnprovenEnd
    else {
      return coded
    }
    var plan = BodyRules(options).plan(for: request, status: coded.statusCode, headers: coded.headers)
    plan.isDispensable = plan.isDispensable || coded.isTruncated
    // A stored answer may be standing in for a load whose time has run out.
    let expiry =
      coded.isFromCacheAlone ? .max : Nanoseconds.now.advanced(saturating: request.timeLeft(in: transport))
    var response = coded
    response.wasDecoded = true
    // A relay that passed these on with the decoded body would corrupt it.
    response.headers = coded.headers.removing(["Content-Encoding", "Content-Length"])
    do throws(TransportError) {
      let body = DecodedBody(
        try coded.openBody(), decoder: try ContentDecoder(codings), plan: plan,
        expiry: expiry, mayBeEmpty: !coded.hasUnprovenEnd)
      if plan.isStreamed {
        response.body.removeAll()
        response.stream = TransportBody(reader: BodyReader(body))
      } else {
        try await response.collect(BodyReader(body), by: plan)
      }
    } catch var error {
      // An error status stands, with its bytes as they came, even if nothing can decode them.
      if plan.isDispensable && (error.kind == .invalidResponse || error.kind == .tooLarge) { return coded }
      error.metrics = error.metrics ?? coded.metrics
      throw error
    }
    return response
  }
}
