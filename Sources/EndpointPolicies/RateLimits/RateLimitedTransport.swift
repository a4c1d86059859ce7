import EndpointCore

extension HTTPTransport {
  /// This transport, spacing out the requests to each origin.
  ///
  /// Requests wait in order, and one that could not leave within its `queue` and `total` limits fails at once as
  /// `resources`. A redirect counts, and an answer from the cache does not. A 429 or a 403 that names a
  /// wait holds all requests to its origin, for an hour at most.
  ///
  /// The wait is read from `Retry-After-Ms` or `Retry-After`. Without those it is the reset of a quota that is used up,
  /// from `X-RateLimit-Reset`, `X-Rate-Limit-Reset`, `RateLimit-Reset` or `RateLimit`. It may be seconds, a Unix time or a date.
  ///
  /// A token's request goes first. A request takes its turn when it may use or open a connection, so those that a
  /// stall has kept in the queue do not leave in a bunch. Inside `balancing` each base URL has the rate, and
  /// outside it they share it. One name's addresses always share it.
  ///
  /// A hold begins when its 429 has arrived whole, and does not stop a request that is already connecting or under
  /// way. Paces are kept for up to 4,096 origins, and 250,000 requests may wait for each.
  ///
  /// ```swift
  /// let transport = CurlTransport().rateLimited(perSecond: 20, burst: 5).retrying()
  /// ```
  ///
  /// - Parameters:
  ///   - rate: The requests that one origin gets each second. It may be below 1.
  ///   - burst: How many may go at once after a quiet time.
  ///   - clock: The clock to wait on, for a test.
  /// - Returns: The decorated transport.
  public func rateLimited(perSecond rate: Double, burst: Int = 1, clock: (any Clock<Duration>)? = nil)
    -> some HTTPTransport
  {
    RateLimitedTransport(
      base: self,
      limiter: rate > 0 && burst > 0
        ? RateLimiter(pace: Pace(perSecond: rate, burst: burst), context: transportContext.using(clock)) : nil
    )
  }
}

private struct RateLimitedTransport: BuiltInDecorator {
  private(set) var next: NextTransport
  private let limiter: RateLimiter?

  init(base: any HTTPTransport, limiter: RateLimiter?) {
    self.limiter = limiter
    next = NextTransport(base)
    next.context.features.insert(.holdsOrigins)
  }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    guard let limiter else {
      throw TransportError.invalidRequest("a rate limit's rate and burst must be above zero")
    }
    var request = request
    request.addHook(limiter)
    return try await next.send(request)
  }
}
