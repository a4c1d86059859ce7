import Synchronization

extension HTTPTransport {
  /// This transport, spacing out the requests to each origin.
  ///
  /// Requests wait in order, and one that could not leave within its `queue` and `total` limits fails at once as
  /// `resources`. A redirect counts, and an answer from the cache does not. A 429 with `Retry-After` holds all
  /// requests to its origin, for an hour at most.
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

private final class RateLimitedTransport: BuiltInDecorator {
  let next: NextTransport
  private let limiter: RateLimiter?
  /// Whether a request pays only when its hop goes out. Otherwise its first hop pays here, as a user's decorator
  /// or transport may not pass the duty on. Above a cache that is assumed only once it has been seen.
  private let paysAtHop: Atomic<Bool>

  init(base: any HTTPTransport, limiter: RateLimiter?) {
    next = NextTransport(base)
    self.limiter = limiter
    paysAtHop = Atomic(
      base.transportContext.isEngine && (!next.hasUserCode || base.transportContext.cache != nil))
  }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    guard let limiter else {
      throw TransportError.invalidRequest("a rate limit's rate and burst must be above zero")
    }
    guard !request.load.asksCacheAlone else { return try await next.send(request) }
    var request = request
    let duty = PacingDuty(limiter: limiter)
    if !paysAtHop.load(ordering: .relaxed) { try await duty.prepay(for: request) }
    request.load.hopDuties.insert(duty, at: 0)
    var response = try await next.send(request)
    if !duty.hasSeenHop && !response.isFromCacheAlone {
      paysAtHop.store(false, ordering: .relaxed)
      await duty.note(&response, to: request)
    }
    return response
  }
}

private final class PacingDuty: HopDuty {
  private let limiter: RateLimiter
  private let isPrepaid: Atomic<Bool> = Atomic(false)
  private let hasRun: Atomic<Bool> = Atomic(false)

  init(limiter: RateLimiter) { self.limiter = limiter }

  var hasSeenHop: Bool { hasRun.load(ordering: .relaxed) }

  func prepay(for request: TransportRequest) async throws {
    try await limiter.awaitTurn(of: request, at: origin(of: request))
    isPrepaid.store(true, ordering: .relaxed)
  }

  func prepare(_ request: inout TransportRequest) async throws {
    hasRun.store(true, ordering: .relaxed)
    guard !isPrepaid.exchange(false, ordering: .relaxed) else { return }
    try await limiter.awaitTurn(of: request, at: origin(of: request))
  }

  func note(_ response: inout TransportResponse, to request: TransportRequest) async {
    await limiter.note(&response, to: request, at: origin(of: request))
  }

  /// Replicas share a limit that is outside their balancer, and each have their own inside it.
  private func origin(of request: TransportRequest) -> Origin {
    limiter.context.replicas.representative(of: request.url).origin
  }
}
