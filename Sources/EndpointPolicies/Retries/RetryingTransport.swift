import EndpointCore
import Foundation

extension HTTPTransport {
  /// This transport, sending a request again after a transient failure where that is safe.
  ///
  /// Each attempt gets a valid token and a new signature, wherever this stands among the decorators.
  ///
  /// A failover, a new token, or a repeat for a reused connection that died does not count as an attempt. After
  /// redirects, the hop that failed is charged, and an open breaker also stops a redirect to its origin. Budgets
  /// and breakers are kept for up to 4,096 origins.
  ///
  /// - Parameters:
  ///   - policy: When and how often to send again.
  ///   - clock: The clock to wait on, for a test.
  ///   - decide: Is asked about each response whose status the call does not accept, and never about a failure
  ///     with no response. An error that it throws ends the call.
  /// - Returns: The decorated transport.
  public func retrying(
    _ policy: RetryPolicy = RetryPolicy(), clock: (any Clock<Duration>)? = nil,
    decide: RetryDecision.Hook? = nil
  )
    -> some HTTPTransport
  {
    RetryingTransport(base: self, policy: policy, time: transportContext.using(clock).time, decide: decide)
  }
}

private final class RetryingTransport: BuiltInDecorator {
  let next: NextTransport
  private let policy: RetryPolicy
  private let health: OriginHealth
  private let time: TimeSource
  private let decide: RetryDecision.Hook?
  private var context: TransportContext { next.context }

  init(base: any HTTPTransport, policy: RetryPolicy, time: TimeSource, decide: RetryDecision.Hook?) {
    self.decide = decide
    self.policy = policy
    self.time = time
    health = OriginHealth(policy: policy, now: time.now)
    var next = NextTransport(base)
    next.context.features.insert(.repeatsFailures)
    self.next = next
  }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    guard !request.isCacheOnly(in: context) else { return try await next.send(request) }
    var request = request
    if policy.circuitBreaker != nil { request.addHook(RedirectCheck(health, from: request.url.origin)) }
    do {
      try health.admit(request.url.origin)
      var outcome: Result<TransportResponse, TransportError>
      do { outcome = .success(try await next.send(request)) } catch let error as TransportError {
        outcome = .failure(error)
      } catch {
        outcome = try await retrySource(of: &request, after: error)
      }
      if let response = takeAsFinal(outcome, of: request) { return response }
      return try await retry(&request, after: &outcome)
    } catch let error as TransportError {
      if error.cause == .heldBack && error.timeout == nil { request.trace?.note(error.message) }
      throw error.located(at: request)
    }
  }

  private func takeAsFinal(_ outcome: Result<TransportResponse, TransportError>, of request: TransportRequest)
    -> TransportResponse?
  {
    health.note(outcome, of: request)
    guard case .success(let response) = outcome else { return nil }
    return request.acceptedStatuses.contains(response.statusCode) || response.isFromCacheAlone
      ? response : nil
  }

  /// Kept apart, so that its locals are not part of every waiting load.
  @inline(never) private func retry(
    _ request: inout TransportRequest, after outcome: inout Result<TransportResponse, TransportError>
  ) async throws -> TransportResponse {
    // On the injected clock, whose waits may take no real time.
    let deadline = time.now().advanced(saturating: request.timeLeft(in: context))
    while true {
      let attempt = 1 + (request.progress?.retryCount ?? 0)
      let timeLeft = Duration.nanoseconds(min(deadline - time.now(), request.timeLeft(in: context)))
      let decision = try decision(on: outcome, of: request)
      let verdict = Result { [outcome] () throws(RetryPolicy.Stop) in
        try policy.delay(
          after: outcome, attempt: attempt,
          decision: decision,
          isSafe: request.isSafeToRepeat(in: context) || wasTurnedAway(request, by: outcome, decision),
          timeLeft: timeLeft,
          jitter: .randomFraction(), now: .current)
      }
      let delay: Duration
      switch verdict {
      case .success(let wait): delay = wait
      case .failure(let stop):
        var response = try outcome.adding(stop.note(afterAttempts: attempt, method: request.method))
        response.isLastWord = stop == .hook
        return response
      }
      guard request.body?.canBeSent != false else { throw Self.spentBodyError(after: outcome) }
      guard isHeld(request, after: outcome) || health.spendRetry(after: outcome, of: request) else {
        return try outcome.adding(
          RetryPolicy.Stop.budget.note(afterAttempts: attempt, method: request.method))
      }
      try await wait(delay, beforeRetrying: &request)
      do { outcome = try await Result(catchingTransportError: { try await next.send(request) }) } catch {
        outcome = try await retrySource(of: &request, after: error)
      }
      if let response = takeAsFinal(outcome, of: request) { return response }
    }
  }

  /// Tries again while a token's server refuses for the moment. Any other error is thrown.
  ///
  /// That says nothing of the request's own origin, and all who wait share one fetch. So no budget is charged.
  @inline(never) private func retrySource(of request: inout TransportRequest, after first: any Error)
    async throws -> Result<TransportResponse, TransportError>
  {
    var last = first
    while let refusal = last as? any ResponseFailure, let progress = request.progress,
      progress.hasSourceFailed,
      request.body?.canBeSent != false,
      let delay = try? policy.delay(
        after: .success(refusal.asResponse),
        attempt: 1 + progress.retryCount,
        isSafe: request.isSafeToRepeat(in: context) || request.isFreeOfEffect,
        timeLeft: .nanoseconds(request.timeLeft(in: context)), waitLeft: progress.sourceRest,
        jitter: .randomFraction(), now: .current)
    {
      try await wait(delay, beforeRetrying: &request)
      progress.hasSourceFailed = false
      do { return try await Result(catchingTransportError: { try await next.send(request) }) } catch {
        last = error
      }
    }
    throw last
  }

  private func wait(_ delay: Duration, beforeRetrying request: inout TransportRequest) async throws {
    request.trace?.note("retrying in \(delay.readableText)")
    try await Wait(for: "a retry", by: request, in: context.using(time)).sleep(for: delay)
    request.progress?.countRetry()
    request.countAnotherAttempt()
  }

  /// While all requests wait for a `Retry-After`, a retry adds no load.
  private func isHeld(_ request: TransportRequest, after outcome: Result<TransportResponse, TransportError>)
    -> Bool
  {
    request.features.contains(.holdsOrigins) && (try? outcome.get())?.requestedHold != nil
  }

  private func decision(on outcome: Result<TransportResponse, TransportError>, of request: TransportRequest)
    throws -> RetryDecision
  {
    guard case .success(let response) = outcome else { return .byPolicy }
    return response.isLastWord ? .stop : try decide?(request, response) ?? .byPolicy
  }

  /// Whether the response says that the request was not acted on. After a redirect, it is about another request.
  private func wasTurnedAway(
    _ request: TransportRequest, by outcome: Result<TransportResponse, TransportError>,
    _ decision: RetryDecision
  ) -> Bool {
    guard case .success(let response) = outcome, response.redirectedURL == nil,
      !(300..<400).contains(response.statusCode),
      request.options.isSafeToRepeat ?? context.options.isSafeToRepeat != false
    else { return false }
    return decision == .retry
      || (policy.repeatsAfterRateLimit && response.effectiveStatus == 429 && request.isFreeOfEffect)
  }

  private static func spentBodyError(after outcome: Result<TransportResponse, TransportError>)
    -> TransportError
  {
    switch outcome {
    case .success(let response):
      return RequestBody.spentError(neededFor: "a retry after \(response.statusCode)")
    case .failure(var error):
      error.message = error.message.adding(
        sentence: "Not retried: " + RequestBody.spentError(neededFor: "a retry").message)
      return error
    }
  }
}

extension Result where Failure == TransportError {
  /// Any other error is thrown.
  fileprivate init(catchingTransportError body: () async throws -> Success) async throws {
    do {
      self = .success(try await body())
    } catch let error as TransportError {
      self = .failure(error)
    }
  }
}

extension Result<TransportResponse, TransportError> {
  /// The outcome, with a sentence for its error about the attempts.
  fileprivate func adding(_ note: String?) throws(TransportError) -> TransportResponse {
    switch self {
    case .success(var response):
      response.attemptsNote = note ?? response.attemptsNote
      return response
    case .failure(var error):
      error.message = error.message.adding(sentence: note)
      throw error
    }
  }
}
