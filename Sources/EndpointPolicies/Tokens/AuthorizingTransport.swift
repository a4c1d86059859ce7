import EndpointCore
import Foundation

extension HTTPTransport {
  /// This transport, adding a bearer token to requests for one origin.
  ///
  /// The token is fetched once and renewed before it expires. On any number of 401s it is refreshed once,
  /// and each request is sent once more. A request with an `Authorization` of its own is left alone, and so
  /// is one that `fetchToken` itself makes.
  ///
  /// It is renewed when a fifth of its life is left, or a minute if that is less. If a renewal fails or takes over
  /// 500 ms, the old token serves while it is valid. One that expires while its request waits is replaced before
  /// sending, except after a POST has been redirected. A 401 that a POST or PATCH gets after a redirect is final.
  ///
  /// From its second failure in a row, the source is left alone for 100 ms, doubling up to 10 s. So it is for
  /// the `Retry-After` of a `ResponseFailure` that it throws. Requests get its last error meanwhile, which `retrying`
  /// treats like their own refusal. The source may use the same client, unless it detaches a task for that.
  ///
  /// - Parameters:
  ///   - origin: A URL whose scheme, host and port get the token. Its path is ignored.
  ///   - timeout: How long a fetch may take before all who wait for it fail.
  ///   - clock: The clock that tokens age on, for a test.
  ///   - fetchToken: Gets a new token. Its error is thrown to all who wait.
  /// - Returns: The decorated transport.
  public func authorizing(
    origin: URL, timeout: Duration = .seconds(30), clock: (any Clock<Duration>)? = nil,
    _ fetchToken: @escaping @Sendable () async throws -> AccessToken
  ) -> some HTTPTransport {
    AuthorizingTransport(
      base: self, origin: Origin.parse(origin), timeout: timeout, time: transportContext.using(clock).time,
      source: fetchToken)
  }

  /// This transport, adding a bearer token from a ready-made source to requests for one origin.
  public func authorizing(origin: URL, source: TokenSource, timeout: Duration = .seconds(30))
    -> some HTTPTransport
  {
    authorizing(origin: origin, timeout: timeout) { try await source.fetch(self, TransferOptions()) }
  }

  /// The same for a client, whose options the source's own request gets too.
  package func authorizing(_ origin: Origin, source: TokenSource, options: TransferOptions)
    -> some HTTPTransport
  {
    AuthorizingTransport(
      base: self, origin: .success(origin), timeout: .seconds(30), time: transportContext.time
    ) {
      try await source.fetch(self, options)
    }
  }
}

private final class AuthorizingTransport: BuiltInDecorator {
  let next: NextTransport
  private let origin: Result<Origin, TransportError>
  /// The value of `Authorization`.
  private let token: RenewedValue<String>

  init(
    base: any HTTPTransport, origin: Result<Origin, TransportError>, timeout: Duration, time: TimeSource,
    source: @escaping @Sendable () async throws -> AccessToken
  ) {
    next = NextTransport(base)
    self.origin = origin
    token = RenewedValue("token", timeout: timeout, context: base.transportContext.using(time)) {
      try await source().asHeader()
    }
  }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard try request.takesCredentials(for: origin.get()), !token.isCalledFromSource,
      !request.needsNoCredentials(in: token.context)
    else {
      return try await next.send(request)
    }
    var ticket = try await token.ticket(for: request)
    let response = try await token.send(request, authorizedBy: &ticket, through: next)
    guard request.isChallenged(by: response) else { return response }
    return try await sendAgain(&request, after: response, replacing: ticket)
  }

  /// Kept apart, so that its locals are not part of every waiting load.
  @inline(never) private func sendAgain(
    _ request: inout TransportRequest, after response: TransportResponse,
    replacing refused: RenewedValue<String>.Ticket
  ) async throws -> TransportResponse {
    request.trace?.note("the token was refused, so another is fetched")
    var ticket = try await token.ticket(for: request, replacing: refused)
    guard request.body?.canBeSent != false else { return response }
    request.countAnotherAttempt()
    var second = try await token.send(request, authorizedBy: &ticket, through: next)
    if second.statusCode == 401 {
      second.attemptsNote = "Stopped after 2 attempts: a newly fetched token was refused too."
    }
    return second
  }
}

extension RenewedValue<String> {
  nonisolated(nonsending) func send(
    _ request: TransportRequest, authorizedBy ticket: inout Ticket, through next: NextTransport
  )
    async throws -> TransportResponse
  {
    try await send(request, with: &ticket, through: next) { request, header in
      request.addHeader("Authorization", header)
      if next.hasUserCode { request.load.boundToken = BoundToken(header, for: request.origin) }
    }
  }
}
