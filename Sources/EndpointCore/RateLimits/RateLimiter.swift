import Foundation

/// Gives each origin's requests their turns, in order.
///
/// Only the first in a line watches the clock. When it leaves, for whatever reason, it wakes the next.
final class RateLimiter: Sendable {
  /// Unchecked because the limiter's lock guards `hasLeft`.
  private final class Waiter: @unchecked Sendable {
    let isFirst: Promise<Void> = Promise()
    var hasLeft: Bool = false
  }

  private struct Line {
    var pace: Pace
    /// The first has never left. Others that have are dropped later.
    var waiters: FIFO<Waiter> = FIFO()
    var waitingCount: Int = 0
  }

  private enum Entry {
    case now
    case waiting(Waiter, isFirst: Bool)
    case refused(wait: Nanoseconds)
  }

  private static let maxOrigins: Int = 4096
  private static let maxWaiting: Int = 250_000
  /// One wrong header must not cut a daemon off for good.
  private static let longestHold: Nanoseconds = 3600 * .second

  let context: TransportContext
  private let newPace: Pace
  private let lines: Locked<[Origin: Line]> = Locked([:])

  init(pace: Pace, context: TransportContext) {
    newPace = pace
    self.context = context
  }

  func awaitTurn(of request: TransportRequest, at origin: Origin) async throws {
    let limit = try WaitLimit(of: request, in: context)
    let start = context.time.now()
    switch update(origin, at: start, { Self.enter(&$0, at: start, within: limit.span) }) {
    case .now: return
    case .refused(let wait): throw failure(at: origin, wait: wait, limit: limit)
    case .waiting(let waiter, let isFirst):
      defer { update(origin, at: start) { Self.remove(waiter, from: &$0) }?.isFirst.settle(.success(())) }
      context.tally?.count(.rateLimitWait)
      request.trace?.note("waiting for the rate limit")
      do {
        if !isFirst, try await limit.wait.value(of: waiter.isFirst, within: limit.span) == nil {
          throw failure(at: origin, wait: nil, limit: limit)
        }
        try await waitAsFirst(
          request, at: origin, until: start.advanced(saturating: limit.span), limit: limit)
      } catch {
        throw TransportError(matching: error)?.sent(false) ?? error
      }
    }
  }

  /// Holds the origin's requests if the response asks for that.
  func note(_ response: inout TransportResponse, to request: TransportRequest, at origin: Origin) async {
    guard response.statusCode == 429,
      let seconds = RetryPolicy.retryAfter(in: response.headers, now: .current),
      seconds > 0
    else { return }
    let span = min(Nanoseconds(clamping: Duration(clampingSeconds: seconds)), Self.longestHold)
    let now = context.time.now()
    let isNew = update(origin, at: now) { line in
      defer { line.pace.hold(until: now + span) }
      return line.pace.holdEnd <= now
    }
    response.holdsOrigin = true
    guard isNew else { return }
    context.tally?.count(.rateLimitHold)
    await context.announce(
      "after a 429, all requests to \(origin) wait for \(span.readableText)", about: request)
  }

  private func waitAsFirst(
    _ request: TransportRequest, at origin: Origin, until end: Nanoseconds, limit: WaitLimit
  ) async throws {
    while true {
      if context.shutdown?.hasFired == true { throw TransportError.shutDown }
      try request.checkStillWanted(at: .now)
      let now = context.time.now()
      let dueTime = update(origin, at: now) { line in
        defer { if line.pace.dueTime <= now { line.pace.spend(at: now, hasWaited: true) } }
        return line.pace.dueTime
      }
      guard dueTime > now else { return }
      guard dueTime <= end else { throw failure(at: origin, wait: dueTime - now, limit: limit) }
      try await limit.wait.sleep(for: .nanoseconds(dueTime - now))
    }
  }

  private static func enter(_ line: inout Line, at now: Nanoseconds, within limit: Nanoseconds) -> Entry {
    if line.waitingCount == 0 && line.pace.dueTime <= now {
      line.pace.spend(at: now)
      return .now
    }
    let ahead = Nanoseconds(min(Double(line.pace.interval) * Double(line.waitingCount), 1e18))
    let wait = max(0, line.pace.dueTime - now).advanced(saturating: ahead)
    guard wait < limit, line.waitingCount < maxWaiting else { return .refused(wait: wait) }
    let waiter = Waiter()
    line.waiters.append(waiter)
    line.waitingCount += 1
    return .waiting(waiter, isFirst: line.waitingCount == 1)
  }

  /// Returns the one that has become first.
  private static func remove(_ waiter: Waiter, from line: inout Line) -> Waiter? {
    let wasFirst = line.waiters.first === waiter
    waiter.hasLeft = true
    line.waitingCount -= 1
    while line.waiters.first?.hasLeft == true { _ = line.waiters.popFirst() }
    if line.waiters.count > 2 * line.waitingCount + 16 { line.waiters.removeAll(where: \.hasLeft) }
    return wasFirst ? line.waiters.first : nil
  }

  private func update<Value>(_ origin: Origin, at now: Nanoseconds, _ change: (inout Line) -> Value) -> Value
  {
    lines.withLock { lines in
      if lines.count >= Self.maxOrigins && lines[origin] == nil { Self.makeRoom(in: &lines, at: now) }
      return change(&lines[origin, default: Line(pace: newPace)])
    }
  }

  /// Forgets the origins that nobody waits for: all that are rested, or else the quarter that will be soonest.
  private static func makeRoom(in lines: inout [Origin: Line], at now: Nanoseconds) {
    let unused = lines.filter { $0.value.waitingCount == 0 }.sorted {
      $0.value.pace.dueTime < $1.value.pace.dueTime
    }
    for (index, entry) in unused.enumerated()
    where index < maxOrigins / 4 || entry.value.pace.isRested(at: now) {
      lines[entry.key] = nil
    }
  }

  /// The hold-up is ours, so the kind is one that posts no event.
  private func failure(at origin: Origin, wait: Nanoseconds?, limit: WaitLimit) -> TransportError {
    let now = context.time.now()
    let isHeld = lines.withLock { $0[origin]?.pace.holdEnd ?? 0 } > now
    let cause = isHeld ? "the server's Retry-After" : "the rate limit"
    let message =
      if let wait, wait < limit.span {
        "\(Self.maxWaiting) requests are already waiting for \(cause)"
      } else {
        "\(cause) would keep it waiting \(wait.map { "for " + $0.readableText } ?? "too long"). To wait, raise Timeouts.queue and Timeouts.total."
      }
    var error = TransportError(
      kind: .resources, message: message, timeout: limit.phase, requestWasSent: false)
    error.cause = .rateLimit
    return error
  }
}

/// How long a request may wait for its turn, and which limit says so.
private struct WaitLimit {
  let wait: Wait
  let span: Nanoseconds
  let phase: Timeouts.Phase

  init(of request: TransportRequest, in context: TransportContext) throws(TransportError) {
    let queue = Nanoseconds(
      clamping: request.options.timeouts.queue ?? context.options.timeouts.queue ?? Defaults.queue)
    wait = try Wait(for: "the rate limit", by: request, in: context)
    let left = wait.timeLeft
    span = min(queue, left)
    phase = left <= queue ? .total : .queue
  }
}
