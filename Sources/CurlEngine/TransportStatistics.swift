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
}
