import EndpointCore
import Synchronization

/// The retry budget and the circuit breaker of each origin. A healthy origin takes no room.
final class OriginHealth: Sendable {
  private struct Record: Equatable {
    var spent: Double = 0
    var failuresInARow: Int = 0
    var failureKind: TransportError.Kind?
    var nextProbe: Nanoseconds = 0
  }

  private static let maxOrigins: Int = 4096
  private let policy: RetryPolicy
  private let now: @Sendable () -> Nanoseconds
  private let records: Locked<[Origin: Record]> = Locked([:])
  /// Spares healthy origins the lock and the hashing.
  private let hasRecords: Atomic<Bool> = Atomic(false)

  init(policy: RetryPolicy, now: @escaping @Sendable () -> Nanoseconds) {
    self.policy = policy
    self.now = now
  }

  /// Throws while the origin's circuit is open. Once a cooldown, one request is let through to try.
  @inline(never) func admit(_ origin: Origin) throws(TransportError) {
    guard hasRecords.load(ordering: .relaxed) else { return }
    let open = records.withLock { records -> Record? in
      defer { hasRecords.store(!records.isEmpty, ordering: .relaxed) }
      guard var record = records[origin] else { return nil }
      if let breaker = policy.circuitBreaker, isOpen(record) {
        guard record.nextProbe <= now() else { return record }
        record.nextProbe = now().advanced(saturating: Nanoseconds(clamping: breaker.cooldown))
      }
      record.spent = policy.budget.ratio > 0 ? max(0, record.spent - policy.budget.ratio) : record.spent
      records[origin] = record == Record() ? nil : record
      return nil
    }
    guard let open else { return }
    var error = TransportError(
      kind: open.failureKind ?? .notResponding,
      message:
        "not sent: the circuit breaker is open after \(open.failuresInARow) \(open.failuresInARow == 1 ? "failure" : "failures") in a row, "
        + "and will let a request try in \((open.nextProbe - now()).readableText)",
      requestWasSent: false)
    error.cause = .heldBack
    throw error
  }

  /// Charges the hop that gave the outcome. An origin that redirected to it has answered well.
  @inline(never) func note(_ outcome: Result<TransportResponse, TransportError>, of request: TransportRequest)
  {
    guard let breaker = policy.circuitBreaker else { return }
    // The cache may have answered the one request that was let through to try.
    if case .success(let response) = outcome, response.isFromCacheAlone {
      return update(request.url.origin) { if isOpen($0) { $0.nextProbe = 0 } }
    }
    let origin = outcome.lastOrigin(of: request)
    if origin != request.url.origin { note(nil, at: request.url.origin, by: breaker) }
    switch outcome {
    case .success(let response):
      note((502...504).contains(response.statusCode) ? .notResponding : nil, at: origin, by: breaker)
    case .failure(let error):
      if (error.kind == .unreachable || error.kind == .notResponding) && error.cause == nil {
        note(error.kind, at: origin, by: breaker)
      }
    }
  }

  @inline(never) private func note(
    _ failure: TransportError.Kind?, at origin: Origin, by breaker: RetryPolicy.CircuitBreaker
  ) {
    update(origin) { record in
      record.failuresInARow = failure == nil ? 0 : record.failuresInARow + 1
      record.failureKind = failure
      record.nextProbe =
        failure == nil ? 0 : now().advanced(saturating: Nanoseconds(clamping: breaker.cooldown))
    }
  }

  /// Returns false if the budget is used up or the circuit of the hop that failed has opened.
  func spendRetry(after outcome: Result<TransportResponse, TransportError>, of request: TransportRequest)
    -> Bool
  {
    update(outcome.lastOrigin(of: request)) { record in
      guard record.spent + 1 <= Double(policy.budget.burst), !isOpen(record) else { return false }
      record.spent += 1
      return true
    }
  }

  private func isOpen(_ record: Record) -> Bool {
    policy.circuitBreaker.map { record.failuresInARow >= max(1, $0.failureThreshold) } ?? false
  }

  private func update<Value: Sendable>(_ origin: Origin, _ change: (inout Record) -> Value) -> Value {
    records.withLock { records in
      var record = records[origin] ?? Record()
      let value = change(&record)
      if records.count >= Self.maxOrigins && records[origin] == nil { _ = records.popFirst() }
      records[origin] = record == Record() ? nil : record
      hasRecords.store(!records.isEmpty, ordering: .relaxed)
      return value
    }
  }
}

extension Result<TransportResponse, TransportError> {
  fileprivate func lastOrigin(of request: TransportRequest) -> Origin {
    switch self {
    case .success(let response): (response.redirectedURL ?? request.url).origin
    case .failure(let error): error.redirectedOrigin ?? request.url.origin
    }
  }
}

/// Asks the breaker of each other origin that a redirect leads to, once.
final class RedirectCheck: HopHook {
  private let health: OriginHealth
  private let admitted: Locked<Origin>

  init(_ health: OriginHealth, from origin: Origin) {
    self.health = health
    admitted = Locked(origin)
  }

  func check(_ hop: TransportRequest) throws {
    guard let previous = hop.load.earlierHops.last, previous.origin != hop.origin,
      admitted.withLock({ $0 != hop.origin })
    else { return }
    try health.admit(hop.origin)
    admitted.withLock { $0 = hop.origin }
  }

  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) {
    if let previous = hop.load.earlierHops.last { admitted.withLock { $0 = previous.origin } }
  }
}
