/// Receives log entries, on any thread but the engine's own.
public typealias LogEntryHandler = @Sendable (LogEntry) -> Void

/// One attempt's outcome, or a warning. Nothing in it is secret.
public struct LogEntry: Sendable, CustomStringConvertible {
  /// How much an entry matters.
  public struct Level: Hashable, Comparable, Sendable, CustomStringConvertible {
    private let rank: Int
    /// The level's name.
    public let description: String

    /// A line of a trace, which only ``TransferOptions/trace`` turns on.
    public static let trace: Level = Level(rank: 0, description: "trace")
    /// An attempt that got an accepted status, or was cancelled.
    public static let debug: Level = Level(rank: 1, description: "debug")
    /// An attempt that failed or got another status. The caller hears of it too, unless a retry mends it.
    public static let info: Level = Level(rank: 2, description: "info")
    /// A problem that no error reports. With no log set, it goes to standard error.
    public static let warning: Level = Level(rank: 3, description: "warning")

    /// Orders levels from trace to warning.
    public static func < (left: Level, right: Level) -> Bool { left.rank < right.rank }
  }

  /// How much the entry matters.
  public let level: Level
  /// The entry as one line.
  public let message: String
  /// The attempt's method.
  public internal(set) var method: RequestMethod?
  /// The attempt's URL, redacted.
  public internal(set) var url: String?
  /// The request's ``TransportRequest/route``.
  public internal(set) var route: String?
  /// The last hop, redacted, if redirects led away from ``url``.
  public internal(set) var redirectedURL: String?
  /// The response's status, if one came.
  public internal(set) var statusCode: Int?
  /// Which attempt it was, from 1.
  public internal(set) var attempt: Int?
  /// The attempt's timings and byte counts.
  public internal(set) var metrics: TransferMetrics?
  /// Why the attempt failed, if it did.
  public internal(set) var errorKind: TransportError.Kind?
  /// The request's ``TransportRequest/tags``.
  public internal(set) var tags: [String: String] = [:]

  /// The same as ``message``.
  public var description: String { message }
}
