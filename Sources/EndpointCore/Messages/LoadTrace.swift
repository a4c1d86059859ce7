/// One load's trace. Each line has the load's number, the time since its start, and a mark for its kind.
package struct LoadTrace: Sendable {
  package enum Mark: String, Sendable {
    case note = "*"
    case sent = ">"
    case received = "<"
  }

  let options: TraceOptions
  private let loadID: UInt64
  private let log: LogRoute
  private let tags: [String: String]
  private let startTime: Nanoseconds = .now

  /// Nil unless the options or the environment ask for one.
  static func options(for request: TransportRequest, in transport: TransportContext) -> TraceOptions? {
    guard !request.options.hasOnlyTimeouts, let own = request.options.trace else { return transport.trace }
    return own.isOn ? own : transport.isTracedByEnvironment ? .standardError : nil
  }

  init(_ options: TraceOptions, loadID: UInt64, of request: TransportRequest, in transport: TransportContext)
  {
    self.options = options
    self.loadID = loadID
    log = request.log(in: transport)
    tags = request.tags
  }

  /// The text must hold no secret. Any thread may call it, the loop too.
  package func note(_ text: String) { write(.note) { [text] } }

  /// `lines` runs later, on the writer's thread.
  func write(_ mark: Mark, _ lines: @escaping @Sendable () -> [String]) {
    let start = "#\(loadID) +\((Nanoseconds.now - startTime) / 1_000_000)ms"
    TraceWriter.append { droppedCount in
      if droppedCount > 0 {
        emit("\(start) * \(droppedCount) parts of traces were dropped, as the output was too slow")
      }
      for line in lines() { emit("\(start) \(mark.rawValue) \(line)") }
    }
  }

  func noteEnd(of step: LoadStep, _ outcome: LoadStep.Outcome) {
    let result =
      outcome.error.map { "failed: " + (($0 as? TransportError)?.message ?? "\(type(of: $0))") }
      ?? "\(outcome.statusCode ?? 0), \(outcome.metrics?.bytesSent ?? 0) bytes sent and \(outcome.metrics?.bytesReceived ?? 0) received"
    note("ended after \(outcome.duration.readableText): \(result)")
  }

  private func emit(_ line: String) {
    guard !options.bypassesLog else { return TraceWriter.writeToStandardError(line) }
    var entry = LogEntry(level: .trace, message: line)
    entry.tags = tags
    log.write(entry)
  }
}
