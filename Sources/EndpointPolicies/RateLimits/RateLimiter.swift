import EndpointCore

/// Gives each origin's hops their turns, in the order in which their loads began.
final class RateLimiter: HopPacer {
  private struct Record {
    var line: PacedLine
    /// Set for the line's next turn, while anyone waits.
    var timer: (time: Nanoseconds, cancel: @Sendable () -> Void)?
  }

  private static let maxOrigins: Int = 4096
  private static let maxWaiting: Int = 250_000

  private let context: TransportContext
  private let newPace: Pace
  private let records: Locked<[Origin: Record]> = Locked([:])

  init(pace: Pace, context: TransportContext) {
    newPace = pace
    self.context = context
  }

  func waitForTurn(_ hop: TransportRequest) async throws {
    let origin = origin(of: hop)
    if update(origin, { $0.releaseAtOnce(at: $1) }) { return }
    let wait = try Wait(for: "the rate limit", by: hop, in: context)
    let queueLimit = hop.options.timeouts.queue ?? context.options.timeouts.queue ?? Defaults.queue
    let queueEnd = wait.now.advanced(saturating: Nanoseconds(clamping: queueLimit))
    var isFirstWait = true
    while true {
      let (limit, phase) = (
        min(queueEnd, wait.deadline) - wait.now, wait.deadline <= queueEnd ? Timeouts.Phase.total : .queue
      )
      let waiter = try update(origin) { line, now in
        let place = hop.progress?.place ?? .max
        let expected = line.expectedWait(from: place, at: now)
        guard expected < limit else {
          throw Self.refusal(by: line, at: now, wait: "for " + expected.readableText, phase)
        }
        guard line.count < Self.maxWaiting else { throw Self.crowdedError }
        return line.join(at: place)
      }
      defer { update(origin) { line, _ in line.remove(waiter) } }
      // A hold may have begun since the gate asked, and then a balancer has heard of it first.
      try hop.load.hooks.check(hop)
      if exchange(&isFirstWait, with: false) { context.tally?.count(.rateLimitWait) }
      hop.trace?.note("waiting for the rate limit")
      switch try await wait.value(of: waiter.wakeUp, within: queueEnd - wait.now) {
      case true?: return
      case false?: try hop.load.hooks.check(hop)
      case nil: throw update(origin) { Self.refusal(by: $0, at: $1, wait: "too long", .queue) }
      }
    }
  }

  func takeTurn(_ hop: TransportRequest) -> Bool {
    update(origin(of: hop)) { line, now in
      let mayGo = line.depart(at: now)
      if !mayGo { line.refundRelease() }
      return mayGo
    }
  }

  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) async {
    switch outcome {
    case .success(let response):
      if let span = response.requestedHold { await hold(origin(of: hop), for: span, after: hop) }
    case .failure(let error):
      if case .restart = (error as? TransportError)?.cause {
        update(origin(of: hop)) { line, _ in line.refundRelease() }
      }
    }
  }

  private func hold(_ origin: Origin, for span: Nanoseconds, after hop: TransportRequest) async {
    let (isNew, woken) = update(origin) { line, now in (line.holdEnd <= now, line.hold(until: now + span)) }
    for waiter in woken { waiter.wakeUp.settle(.success(false)) }
    guard isNew else { return }
    context.tally?.count(.rateLimitHold)
    await context.announce("after a 429, all requests to \(origin) wait for \(span.readableText)", about: hop)
  }

  /// Replicas share a limit that is outside their balancer, and each have their own inside it.
  private func origin(of hop: TransportRequest) -> Origin {
    context.replicas.representative(of: hop.url).origin
  }

  /// Applies a change, and then releases those whose turn has come, and sets the timer for the next.
  private func update<Value>(
    _ origin: Origin, _ change: (inout PacedLine, _ now: Nanoseconds) throws -> Value
  ) rethrows -> Value {
    var released: [PacedLine.Waiter] = []
    defer { for waiter in released { waiter.wakeUp.settle(.success(true)) } }
    return try records.withLock { records in
      let now = context.time.now()
      if records.count >= Self.maxOrigins && records[origin] == nil { Self.makeRoom(in: &records, at: now) }
      func apply(_ record: inout Record) throws -> Value {
        let value = try change(&record.line, now)
        while let waiter = record.line.releaseFirst(at: now) { released.append(waiter) }
        setTimer(of: &record, for: origin, at: now)
        return value
      }
      return try apply(&records[origin, default: Record(line: PacedLine(pace: newPace))])
    }
  }

  private func setTimer(of record: inout Record, for origin: Origin, at now: Nanoseconds) {
    let time = record.line.count > 0 ? record.line.dueTime : nil
    if let timer = record.timer, let time, timer.time <= time, timer.time > now { return }
    record.timer.take()?.cancel()
    guard let time else { return }
    let cancel = context.time.schedule(.nanoseconds(time - now)) { [self] in
      records.withLock { if $0[origin]?.timer?.time == time { $0[origin]?.timer = nil } }
      update(origin) { _, _ in }
    }
    record.timer = (time, cancel)
  }

  /// Forgets the origins that nobody waits for: all that are rested, or else the quarter that will be soonest.
  private static func makeRoom(in records: inout [Origin: Record], at now: Nanoseconds) {
    let unused = records.filter { $0.value.line.count == 0 }.sorted {
      $0.value.line.dueTime < $1.value.line.dueTime
    }
    for (index, entry) in unused.enumerated()
    where index < maxOrigins / 4 || entry.value.line.isRested(at: now) {
      records[entry.key] = nil
    }
  }

  private static var crowdedError: TransportError {
    heldBack("\(maxWaiting) requests are already waiting for the rate limit", .queue)
  }

  private static func refusal(by line: PacedLine, at now: Nanoseconds, wait: String, _ phase: Timeouts.Phase)
    -> TransportError
  {
    let cause = line.holdEnd > now ? "the server's Retry-After" : "the rate limit"
    return heldBack(
      "\(cause) would keep it waiting \(wait). To wait, raise Timeouts.queue and Timeouts.total.", phase)
  }

  /// The hold-up is ours, so the kind is one that posts no event.
  private static func heldBack(_ message: String, _ phase: Timeouts.Phase) -> TransportError {
    var error = TransportError(kind: .resources, message: message, timeout: phase, requestWasSent: false)
    error.cause = .heldBack
    return error
  }
}
