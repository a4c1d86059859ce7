/// The stage that follows redirects, one hop at a time.
package final class Redirects: Sendable {
  private let next: Decoding
  private let transport: TransportContext

  package init(next: Decoding, transport: TransportContext) {
    self.next = next
    self.transport = transport
  }

  @inline(__always) nonisolated(nonsending) func send(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    let response = try await next.send(request)
    guard RedirectRule.isRedirect(response.statusCode) && transport.isEngine else { return response }
    return try await follow(response, to: request)
  }

  @inline(never) private func follow(_ first: TransportResponse, to asked: TransportRequest) async throws
    -> TransportResponse
  {
    let rule = RedirectRule(asked.options.merged(over: transport.options))
    var request = asked
    var response = first
    while let hop = try nextHop(after: response, to: request, by: rule) {
      let trail = Trail(earlier: response.metrics, url: hop.url, redaction: hop.redactionRule)
      do {
        guard hop.timeLeft(in: transport) > 0 else {
          throw TransportError(
            kind: .notResponding, message: "the total time ran out during a redirect", timeout: .total)
        }
        response = try await next.send(hop)
      } catch {
        throw TransportError(matching: error).map(trail.extend) ?? error
      }
      request = hop
      response.noteSent(hop)
      response.metrics = response.metrics.following(trail.earlier)
      response.redirectedURL = hop.url
      if let note = OriginCrossing.note(on: response, to: hop, from: asked.origin) {
        response.causeNote = note
      }
      if let reader = response.stream?.unreadReader {
        let body = MappedBody(
          reader: reader, mapMetrics: { $0.following(trail.earlier) }, mapError: trail.extend)
        response.stream = TransportBody(reader: BodyReader(body))
      }
    }
    return response
  }

  private func nextHop(after response: TransportResponse, to request: TransportRequest, by rule: RedirectRule)
    throws(TransportError) -> TransportRequest?
  {
    do {
      return try rule.next(
        after: request, status: response.statusCode, headers: response.headers,
        followed: response.metrics.redirectCount)
    } catch var error {
      error.metrics = response.metrics
      throw error.redirected(to: response.redirectedURL, by: request.redactionRule)
    }
  }
}

/// A hop after the first, and what came before it.
private struct Trail: Sendable {
  let earlier: TransferMetrics
  let url: RequestURL
  let redaction: RedactionRule

  func extend(_ error: TransportError) -> TransportError {
    var error = error.sent(true).redirected(to: url, by: redaction)
    error.metrics = (error.metrics ?? TransferMetrics()).following(earlier)
    return error
  }
}
