import Foundation

/// Sending a request with a credential.
extension RenewedValue {
  /// A credential with less left is sent as it is, as its replacement might fare no better.
  private static var shortestGuardedLife: Nanoseconds { .second / 20 }

  /// A valid credential for a request that has not left, or was refused unread.
  @inline(never) package nonisolated(nonsending) func ticket(
    for request: TransportRequest, replacing refused: Ticket? = nil
  )
    async throws -> Ticket
  {
    if refused == nil, let fresh { return fresh }
    if request.load.asksCacheAlone {
      guard let last else { throw TransportError.noStandIn }
      return last
    }
    let wait = try wait(by: request)
    do {
      return try await ticket(replacing: refused, by: wait)
    } catch {
      if !(error is ChallengeMemory.Declined) { request.load.standIn?.noteSourceFailure() }
      throw (error as? TransportError)?.sent(false) ?? error
    }
  }

  /// Sends the request with the ticket's value. One that expires while the request waits its turn is replaced.
  package nonisolated(nonsending) func send(
    _ plain: TransportRequest, with ticket: inout Ticket, through next: NextTransport,
    apply: (inout TransportRequest, Value) -> Void
  ) async throws -> TransportResponse {
    var plain = plain
    while true {
      let (request, expiry) = prepare(plain, with: ticket, apply: apply)
      do {
        return try await next.send(request)
      } catch let error as TransportError where error.cause == .expiredCredential && expiry <= .now {
        ticket = try await self.ticket(for: plain)
        plain.attempt = plain.load.progress?.latestAttempt ?? plain.attempt
      }
    }
  }

  @inline(never) private func prepare(
    _ plain: TransportRequest, with ticket: Ticket, apply: (inout TransportRequest, Value) -> Void
  )
    -> (request: TransportRequest, expiry: Nanoseconds)
  {
    var request = plain
    apply(&request, ticket.value)
    guard ticket.expiry < .max else { return (request, .max) }
    let life = ticket.expiry - context.time.now()
    let expiry = life < Self.shortestGuardedLife ? .max : Nanoseconds.now.advanced(saturating: life)
    request.load.credentialExpiry = min(request.load.credentialExpiry, expiry)
    return (request, expiry)
  }
}

extension TransportRequest {

  /// Whether the response is the request's own origin asking for credentials, before it has acted.
  @inline(never) func isChallenged(by response: TransportResponse) -> Bool {
    response.statusCode == 401 && mayGoAgain(after: response)
  }

  /// Another origin never saw the credential. A POST that was answered with a redirect has been acted on.
  package func mayGoAgain(after response: TransportResponse) -> Bool {
    response.redirectedURL.map { isMeant(for: $0.origin) && method.isIdempotent } ?? true
  }

  package var hasOwnCredentials: Bool { headers.contains(name: "Authorization") || url.userInfo != nil }

  /// Whether it only asks the cache, where a partition stands for its credentials.
  @inline(never) package func needsNoCredentials(in transport: TransportContext) -> Bool {
    load.asksCacheAlone && options.cache.partition ?? transport.options.cache.partition != nil
  }

  /// Whether a credential for `origin` may be added.
  @inline(never) package func takesCredentials(for origin: Origin) -> Bool {
    isMeant(for: origin) && !hasOwnCredentials && !hasCrossedOrigins
  }

  @inline(never) package func isMeant(for origin: Origin) -> Bool {
    load.replicas.join(url.origin, origin)
  }
}

extension Origin {
  /// The origin that a decorator's credentials are for.
  package static func parse(_ url: URL) -> Result<Origin, TransportError> {
    Result { () throws(TransportError) in try RequestURL(url.absoluteString.withHTTPScheme).origin }
  }
}
