import EndpointCore
import Foundation

/// When and how often `retrying` sends a request again.
///
/// ```swift
/// let transport = CurlTransport().retrying(RetryPolicy(maxAttempts: 5, circuitBreaker: .init()))
/// ```
public struct RetryPolicy: Hashable, Sendable {
  /// Limits the retries to one origin, so that an outage does not multiply the load on it.
  public struct Budget: Hashable, Sendable {
    /// The most retries that can be saved up. An origin starts with this many.
    public var burst: Int
    /// The retries that each request earns.
    public var ratio: Double

    /// By default 100 retries at once, and then one for every five requests.
    public init(burst: Int = 100, ratio: Double = 0.2) {
      self.burst = burst
      self.ratio = ratio
    }
  }

  /// Fails requests at once while their origin is down.
  public struct CircuitBreaker: Hashable, Sendable {
    /// How many attempts in a row must get no response, or a 502, 503 or 504.
    public var failureThreshold: Int
    /// How long to fail fast before letting one request try again.
    public var cooldown: Duration

    /// By default it opens after 5 failures, for 30 s.
    public init(failureThreshold: Int = 5, cooldown: Duration = .seconds(30)) {
      self.failureThreshold = failureThreshold
      self.cooldown = cooldown
    }
  }

  /// The most attempts, the first included.
  public var maxAttempts: Int
  /// The first wait. Each later one doubles, and each is shortened at random by up to half.
  public var initialDelay: Duration
  /// The longest wait. If `Retry-After` asks for more, the response is returned at once.
  public var maxDelay: Duration
  /// The statuses that are worth another attempt.
  ///
  /// A 403 that names a wait, as GitHub's rate limit does, counts as a 429.
  public var statusCodes: Set<Int>
  /// The limit on retries for each origin.
  public var budget: Budget
  /// The circuit breaker for each origin, if there is one.
  public var circuitBreaker: CircuitBreaker?
  /// Whether a POST or PATCH is sent again after a 429, which says that it was not acted on. The default is false.
  ///
  /// One whose outcome is unknown is still not repeated.
  public var repeatsAfterRateLimit: Bool

  /// By default three attempts, with waits from 250 ms, and no circuit breaker.
  ///
  /// - Parameters:
  ///   - maxAttempts: The most attempts, the first included.
  ///   - initialDelay: The first wait. Each later one doubles.
  ///   - maxDelay: The longest wait, also for `Retry-After`.
  ///   - statusCodes: The statuses that are worth another attempt.
  ///   - budget: The limit on retries for each origin.
  ///   - circuitBreaker: Fails requests at once while their origin is down.
  ///   - repeatsAfterRateLimit: Whether a POST or PATCH is sent again after a 429.
  public init(
    maxAttempts: Int = 3, initialDelay: Duration = .milliseconds(250), maxDelay: Duration = .seconds(60),
    statusCodes: Set<Int> = [408, 429, 502, 503, 504], budget: Budget = Budget(),
    circuitBreaker: CircuitBreaker? = nil, repeatsAfterRateLimit: Bool = false
  ) {
    self.maxAttempts = maxAttempts
    self.initialDelay = initialDelay
    self.maxDelay = maxDelay
    self.statusCodes = statusCodes
    self.budget = budget
    self.circuitBreaker = circuitBreaker
    self.repeatsAfterRateLimit = repeatsAfterRateLimit
  }
}

extension RetryPolicy {
  /// Why an outcome is final.
  package enum Stop: Error, Equatable {
    case notTransient, unsafe, maxAttempts, hook
    case retryAfter(seconds: Double)
    case totalTime, budget
  }

  /// How long to wait before another attempt.
  ///
  /// A request that never left is always safe to repeat; one that did, only if it is marked or idempotent.
  /// `jitter` is from 0 to 1. `waitLeft` is for a stored refusal, part of whose wait has passed.
  package func delay(
    after outcome: Result<TransportResponse, TransportError>, attempt: Int,
    decision: RetryDecision = .byPolicy, isSafe: Bool, timeLeft: Duration,
    waitLeft: Nanoseconds? = nil, jitter: Double, now: Date
  ) throws(Stop) -> Duration {
    var asked: Double = 0
    switch outcome {
    case .failure(let error):
      guard error.timeout != .total else { throw .totalTime }
      guard error.isTransient else { throw .notTransient }
      guard isSafe || !error.requestWasSent else { throw .unsafe }
    case .success(let response):
      guard decision != .stop else { throw .hook }
      guard
        decision == .retry || statusCodes.contains(response.statusCode)
          || statusCodes.contains(response.effectiveStatus)
      else { throw .notTransient }
      guard isSafe else { throw .unsafe }
      // A millisecond more, so that the wait is surely over.
      asked = response.requestedWait(now: now).map { waitLeft.map { $0.inSeconds + 0.001 } ?? $0 } ?? 0
    }
    guard attempt < maxAttempts else { throw .maxAttempts }
    guard asked <= Nanoseconds(clamping: maxDelay).inSeconds else { throw .retryAfter(seconds: asked) }
    let backoff = Backoff.delay(first: initialDelay, longest: maxDelay, earlierFailures: attempt - 1)
    let delay = Duration(
      clampingSeconds: asked > 0 ? asked : Nanoseconds(clamping: backoff).inSeconds * (1 - jitter / 2))
    guard delay < timeLeft else { throw .totalTime }
    return delay
  }
}

extension RetryPolicy.Stop {
  /// The sentence for the error. Nil where a retry was never in question.
  func note(afterAttempts count: Int, method: RequestMethod) -> String? {
    let reason: String
    switch self {
    case .notTransient:
      guard count > 1 else { return nil }
      reason = "this failure is not one to retry"
    case .unsafe:
      reason =
        "the server may have acted on the \(method). Set isSafeToRepeat or an Idempotency-Key header to retry it, or repeatsAfterRateLimit for a rate limit alone"
    case .hook: reason = "the retry hook said to stop"
    case .maxAttempts: reason = "RetryPolicy.maxAttempts allows no more"
    case .retryAfter(let seconds):
      reason =
        "the server asks for a wait of \(Duration(clampingSeconds: seconds).readableText). Raise RetryPolicy.maxDelay to wait that long"
    case .totalTime: reason = "Timeouts.total leaves no time for another"
    case .budget: reason = "the origin's RetryPolicy.budget is used up"
    }
    return "Stopped after \(count) \(count == 1 ? "attempt" : "attempts"): \(reason)."
  }
}
