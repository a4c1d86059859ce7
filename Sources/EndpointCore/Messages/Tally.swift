/// Counts what the cache and the decorators do, for the statistics of the transport below them.
package final class Tally: Sendable {
  package enum Event: Int, CaseIterable, Sendable {
    case cacheMiss, freshAnswer, revalidatedAnswer, staleAnswer
    case failover, replicaOutage
    case rateLimitWait, rateLimitHold
    case credentialFetch, credentialFailure
  }

  private let counts: Locked<[Int]> = Locked(Event.allCases.map { _ in 0 })

  package init() {}

  package subscript(event: Event) -> Int { counts.withLock { $0[event.rawValue] } }

  package func count(_ event: Event) { counts.withLock { $0[event.rawValue] &+= 1 } }
}

extension TransportContext {
  /// Tells the trace and the log of something that befell a request. The text must hold no secret.
  package func announce(_ text: String, about request: TransportRequest, level: LogEntry.Level = .info) async
  {
    request.trace?.note(text)
    let route = LogRoute(request.load.log, log)
    guard route.wantsAttempts else { return }
    var entry = LogEntry(level: level, message: "\(request): \(text)")
    entry.tags = request.tags
    await UserCode.run { route.write(entry) }
  }
}

extension TransferMetrics.CacheOutcome {
  package var event: Tally.Event {
    self == .miss
      ? .cacheMiss : self == .fresh ? .freshAnswer : self == .revalidated ? .revalidatedAnswer : .staleAnswer
  }
}
