import Foundation

/// Where a load's entries go: to the controller's log and the transport's, or else to the default.
package struct LogRoute: Sendable {
  private let first: LogEntryHandler?
  private let second: LogEntryHandler?

  package init(_ first: LogEntryHandler?, _ second: LogEntryHandler?) {
    self.first = first
    self.second = second
  }

  /// False when nobody would read an attempt's entry, so that none is built.
  var wantsAttempts: Bool { first != nil || second != nil || DefaultLog.wantsAttempts }

  package func warn(_ message: String) { write(LogEntry(level: .warning, message: message)) }

  func write(_ entry: LogEntry) {
    first?(entry)
    second?(entry)
    if first == nil && second == nil { DefaultLog.write(entry) }
  }
}

#if !SwiftLog
  /// Without a log, warnings and traces go to standard error, and the rest is dropped.
  enum DefaultLog {
    static var wantsAttempts: Bool { false }

    static func write(_ entry: LogEntry) {
      if entry.level == .trace { return TraceWriter.writeToStandardError(entry.message) }
      guard entry.level >= .warning else { return }
      let line = Array("Endpoint: warning: \(entry.message)\n".utf8)
      // Dispatch's threads block SIGPIPE, so a closed pipe cannot end the process from there.
      let done = DispatchSemaphore(value: 0)
      queue.async {
        _ = Glibc.write(STDERR_FILENO, line, line.count)
        done.signal()
      }
      _ = done.wait(timeout: .now() + .milliseconds(100))
    }

    private static let queue: DispatchQueue = DispatchQueue(label: "endpoint.warnings")
  }
#endif
