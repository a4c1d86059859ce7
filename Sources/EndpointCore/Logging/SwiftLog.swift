#if SwiftLog
  internal import Logging

  /// With the SwiftLog trait, entries that have no `log:` go to a `Logger` labelled "Endpoint".
  enum DefaultLog {
    /// Made on first use, which is after the daemon has bootstrapped its logging.
    private static let logger: Logger = Logger(label: "Endpoint")

    static var wantsAttempts: Bool { logger.logLevel <= .info }

    static func write(_ entry: LogEntry) {
      let fields: [String: (any CustomStringConvertible)?] = [
        "method": entry.method, "url": entry.url, "status": entry.statusCode, "attempt": entry.attempt,
        "route": entry.route, "redirected_url": entry.redirectedURL, "error": entry.errorKind,
        "bytes": entry.metrics?.bytesReceived,
        "seconds": entry.metrics.map { Nanoseconds(clamping: $0.total).inSeconds },
      ]
      let levels: [LogEntry.Level: Logger.Level] = [.trace: .trace, .info: .info, .warning: .warning]
      logger.log(
        level: levels[entry.level] ?? .debug, "\(entry.message)",
        metadata: fields.compactMapValues { $0?.description }.merging(entry.tags) { own, _ in own }.mapValues
        { .string($0) })
    }
  }
#endif
