extension TransferMetrics {
  /// What part the cache had in a response.
  public struct CacheOutcome: Hashable, Sendable, CustomStringConvertible {
    private enum Value: String {
      case miss, fresh, revalidated, stale
    }

    private let value: Value

    /// The server sent the response.
    public static var miss: CacheOutcome { CacheOutcome(value: .miss) }
    /// It was stored and still fresh, so the server was not asked.
    public static var fresh: CacheOutcome { CacheOutcome(value: .fresh) }
    /// It was stored, and the server confirmed it with a 304.
    public static var revalidated: CacheOutcome { CacheOutcome(value: .revalidated) }
    /// It was stored and out of date, and stands in for a failure or was asked for with `max-stale`.
    public static var stale: CacheOutcome { CacheOutcome(value: .stale) }

    /// The outcome's name.
    public var description: String { value.rawValue }
  }
}
