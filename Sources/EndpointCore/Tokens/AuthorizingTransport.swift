import Foundation

extension HTTPTransport {
  /// This transport, adding a bearer token to requests for one origin.
  ///
  /// The token is fetched once and renewed before it expires. On any number of 401s it is refreshed once,
  /// and each request is sent once more. A request with an `Authorization` of its own is left alone, and so
  /// is one that `fetchToken` itself makes.
  ///
  /// - Parameters:
  ///   - origin: A URL whose scheme, host and port get the token. Its path is ignored.
  ///   - timeout: How long a fetch may take before all who wait for it fail.
  ///   - fetchToken: Gets a new token. Its error is thrown to all who wait.
  /// - Returns: The decorated transport.
  public func authorizing(
    origin: URL, timeout: Duration = .seconds(30),
    _ fetchToken: @escaping @Sendable () async throws -> AccessToken
  ) -> some HTTPTransport {
    AuthorizingTransport(
      base: self,
      origin: Result { () throws(TransportError) in
        try RequestURL(origin.absoluteString.withHTTPScheme).origin
      },
      context: transportContext,
      cache: RenewedValue(timeout: timeout, context: transportContext, source: fetchToken))
  }

  /// This transport, adding a bearer token from a ready-made source to requests for one origin.
  public func authorizing(origin: URL, source: TokenSource, timeout: Duration = .seconds(30))
    -> some HTTPTransport
  {
    authorizing(origin: origin, timeout: timeout) { try await source.fetch(self) }
  }
}

private struct AuthorizingTransport: TransportDecorator, DeadlineKeeping {
  let base: any HTTPTransport
  var keepsDeadline: Bool { base.isKnownToKeepDeadline }
  let origin: Result<Origin, TransportError>
  let context: TransportContext
  let cache: RenewedValue

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    guard try request.url.origin == origin.get(), request.headers["Authorization"] == nil,
      request.url.userInfo == nil,
      !cache.isCalledFromSource
    else { return try await base.send(request) }
    var request = request
    request.publishDeadline(in: context)
    let first = try await authorize(&request, replacing: nil)
    let response = try await base.send(request)
    // Another origin never saw the token, so its 401 says nothing about it.
    guard response.statusCode == 401,
      response.redirectedURL?.origin ?? request.url.origin == request.url.origin
    else { return response }
    // A POST that was answered with a redirect has already been acted on.
    guard response.redirectedURL == nil || request.method.isIdempotent else { return response }
    request.trace?.note("the token was refused, so another is fetched")
    _ = try await authorize(&request, replacing: first)
    guard request.body?.canBeSent != false else { return response }
    request.countAnotherAttempt()
    var second = try await base.send(request)
    if second.statusCode == 401 {
      second.attemptsNote = "Stopped after 2 attempts: a newly fetched token was refused too."
    }
    return second
  }

  private func authorize(_ request: inout TransportRequest, replacing refused: RenewedValue.Ticket?)
    async throws -> RenewedValue.Ticket
  {
    do {
      let ticket = try await cache.ticket(replacing: refused, deadline: request.deadline)
      request.headers["Authorization"] = "Bearer " + ticket.value
      return ticket
    } catch let error as TransportError {
      // Whatever became of the token's request, this one has not left or was refused unread.
      throw error.sent(false)
    }
  }
}
