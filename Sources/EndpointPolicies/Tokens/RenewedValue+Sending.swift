import EndpointCore
import Foundation

/// Sending a request with a credential.
extension RenewedValue {
  /// A credential with less left is still sent for this long, as its replacement might fare no better.
  private static var shortestGuardedLife: Nanoseconds { .second / 20 }

  /// Credentials that come expired, or never last through a request's redirects, would have it start again without end.
  private static var maxFruitlessRestarts: Int { 3 }

  /// A valid credential for a request that has not left, or was refused unread.
  @inline(never) package nonisolated(nonsending) func ticket(
    for request: TransportRequest, replacing refused: Ticket? = nil
  )
    async throws -> Ticket
  {
    if refused == nil, let fresh { return fresh }
    // No server will see it, so an expired one does as well, and a source that is failing is not asked again.
    if request.isCacheOnly(in: context), let known = lastResult { return try known.get() }
    let wait = try wait(by: request)
    do {
      return try await ticket(replacing: refused, by: wait, pacers: request.load.hooks.pacers)
    } catch {
      if !(error is ChallengeMemory.Declined) { request.progress?.hasSourceFailed = true }
      request.progress?.sourceRest = restLeft
      throw (error as? TransportError)?.sent(false) ?? error
    }
  }

  /// Sends the request with the ticket's value. One that expires while the request waits its turn is replaced.
  package nonisolated(nonsending) func send(
    _ plain: TransportRequest, with ticket: inout Ticket, through next: NextTransport,
    apply: (inout TransportRequest, Value) -> Void
  ) async throws -> TransportResponse {
    var plain = plain
    var restartCount = 0
    while true {
      let isShortLived = ticket.latest.life < Self.shortestGuardedLife
      var request = plain
      apply(&request, ticket.value)
      let check =
        restartCount < Self.maxFruitlessRestarts
        ? addExpiryCheck(to: &request, for: ticket, above: next) : nil
      do {
        return try await next.send(request)
      } catch let error as TransportError where check?.restart.isDemanded(by: error) == true {
        ticket = try await self.ticket(for: plain)
        plain.attempt = plain.progress?.latestAttempt ?? plain.attempt
        if error.requestWasSent || isShortLived { restartCount += 1 }
      }
    }
  }

  @inline(never) private func addExpiryCheck(
    to request: inout TransportRequest, for ticket: Ticket, above next: NextTransport
  )
    -> ExpiryCheck?
  {
    guard ticket.expiry < .max else { return nil }
    let now = context.time.now()
    // A fetch that had to queue brings a value that only seems to have expired.
    let life = (ticket.expiry - now < Self.shortestGuardedLife ? ticket.latest.expiry : ticket.expiry) - now
    let expiry = request.limitTime.advanced(saturating: max(life, Self.shortestGuardedLife))
    // Most credentials outlast the load, whose deadline only a user's decorator can move.
    guard next.hasUserCode || expiry <= request.expiry(in: next.context) else { return nil }
    let check = ExpiryCheck(restart: Restart(by: self, of: request, in: context), expiry: expiry)
    request.addCheck(check)
    return check
  }
}

/// Sends a hop back if its credential has expired while it waited.
private struct ExpiryCheck: HopHook {
  let restart: Restart
  let expiry: Nanoseconds

  func check(_ hop: TransportRequest) throws {
    if expiry <= hop.limitTime && !hop.hasCrossedOrigins {
      try restart.demand(of: hop, because: "the credential has expired")
    }
  }
}

extension TransportRequest {

  /// Whether the response is the request's own origin asking for credentials, before it has acted.
  @inline(never) func isChallenged(by response: TransportResponse) -> Bool {
    response.statusCode == 401 && mayGoAgain(after: response)
  }

  /// Another origin never saw the credential. A POST that was answered with a redirect has been acted on.
  package func mayGoAgain(after response: TransportResponse) -> Bool {
    isFreeOfEffect && response.redirectedURL.map { isMeant(for: $0.origin) && method.isIdempotent } ?? true
  }

  /// Whether it only asks the cache, where a partition stands for its credentials.
  @inline(never) package func needsNoCredentials(in transport: TransportContext) -> Bool {
    isCacheOnly(in: transport) && options.cache.partition ?? transport.options.cache.partition != nil
  }

}

extension Origin {
  /// The origin that a decorator's credentials are for.
  package static func parse(_ url: URL) -> Result<Origin, TransportError> {
    Result { () throws(TransportError) in try RequestURL(url.absoluteString.withHTTPScheme).origin }
  }
}
