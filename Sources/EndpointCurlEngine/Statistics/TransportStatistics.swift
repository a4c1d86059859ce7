import EndpointCore

/// A snapshot of a transport's gauges, and of its counters since it was made.
public struct TransportStatistics: Sendable, Equatable {
  /// Requests that have a connection or are getting one, open streams included.
  public internal(set) var inFlight: Int = 0
  /// Requests that wait for a free connection, or for the descriptor budget.
  public internal(set) var queued: Int = 0
  /// Connections that were opened and carried a request.
  public internal(set) var connectionsMade: Int = 0
  /// Requests that went out on a connection that was already open.
  public internal(set) var connectionsReused: Int = 0
  /// Failed attempts, by kind.
  public internal(set) var failures: [TransportError.Kind: Int] = [:]
  /// The figures of up to 256 origins. A new one takes the place of the one that has been idle longest.
  public internal(set) var origins: [Origin: OriginFigures] = [:]

  /// The hops that the cache could have answered, by what came of them.
  public internal(set) var cache: [TransferMetrics.CacheOutcome: Int] = [:]
  /// Requests that went on to another replica.
  public internal(set) var failovers: Int = 0
  /// How often a replica was left alone after a failure.
  public internal(set) var replicaOutages: Int = 0
  /// Requests that waited for a rate limit.
  public internal(set) var rateLimitWaits: Int = 0
  /// How often a 429 made a rate limit hold an origin's requests.
  public internal(set) var rateLimitHolds: Int = 0
  /// How often a source of tokens, answers to challenges, or signing keys was asked.
  public internal(set) var credentialFetches: Int = 0
  /// How often it failed.
  public internal(set) var credentialFailures: Int = 0

  mutating func take(_ tally: Tally) {
    for outcome in [TransferMetrics.CacheOutcome.miss, .fresh, .revalidated, .stale]
    where tally[outcome.event] > 0 {
      cache[outcome] = tally[outcome.event]
    }
    failovers = tally[.failover]
    replicaOutages = tally[.replicaOutage]
    rateLimitWaits = tally[.rateLimitWait]
    rateLimitHolds = tally[.rateLimitHold]
    credentialFetches = tally[.credentialFetch]
    credentialFailures = tally[.credentialFailure]
  }

  /// One origin's figures. They count hops, so a redirect or a retry is one more request.
  public struct OriginFigures: Sendable, Equatable {
    /// Requests that have a connection or are getting one, open streams included.
    public internal(set) var inFlight: Int = 0
    /// Requests that wait for a free connection.
    public internal(set) var queued: Int = 0
    /// Requests that have ended, in any way.
    public internal(set) var requests: Int = 0
    /// Those that were answered with a 4xx.
    public internal(set) var clientErrors: Int = 0
    /// Those that were answered with a 5xx.
    public internal(set) var serverErrors: Int = 0
    /// Those that failed, by kind.
    public internal(set) var failures: [TransportError.Kind: Int] = [:]
    /// Connections that were opened and carried a request.
    public internal(set) var connectionsMade: Int = 0
    /// Requests that went out on a connection that was already open.
    public internal(set) var connectionsReused: Int = 0
    /// Body bytes sent by the requests that have ended.
    public internal(set) var bytesSent: Int64 = 0
    /// Body bytes that they received, before decompression.
    public internal(set) var bytesReceived: Int64 = 0
    var nanoseconds: Nanoseconds = 0

    /// The sum of their durations. Divide it by ``requests`` for the mean.
    public var totalTime: Duration { .nanoseconds(nanoseconds) }
  }
}
