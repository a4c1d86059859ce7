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
  private let records: Locked<[Origin: Record]> = Locked([:])

  init(policy: RetryPolicy) { self.policy = policy }

  /// Throws while the origin's circuit is open. Once a cooldown, one request is let through to try.
  func admit(_ origin: Origin, at now: @autoclosure () -> Nanoseconds) throws(TransportError) {
    let open = records.withLock { records -> Record? in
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
    throw TransportError(
      kind: open.failureKind ?? .notResponding,
      message: "not sent: the circuit breaker is open after \(open.failuresInARow) failures in a row, "
        + "and will let a request try in \((open.nextProbe - now()).readableText)",
      requestWasSent: false)
  }

  func note(
    _ outcome: Result<TransportResponse, TransportError>, from origin: Origin,
    at now: @autoclosure () -> Nanoseconds
  ) {
    guard let breaker = policy.circuitBreaker else { return }
    let failure: TransportError.Kind?
    switch outcome {
    case .success(let response): failure = (502...504).contains(response.statusCode) ? .notResponding : nil
    case .failure(let error) where error.kind == .unreachable || error.kind == .notResponding:
      failure = error.kind
    case .failure: return
    }
    update(origin) { record in
      record.failuresInARow = failure == nil ? 0 : record.failuresInARow + 1
      record.failureKind = failure
      record.nextProbe =
        failure == nil ? 0 : now().advanced(saturating: Nanoseconds(clamping: breaker.cooldown))
    }
  }

  /// Returns false if the budget is used up or the circuit has opened.
  func spendRetry(on origin: Origin) -> Bool {
    update(origin) { record in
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
      return value
    }
  }
}
