import EndpointCore

/// The time limits of the phases, with the defaults filled in.
package final class PhaseLimits: Sendable {
  let queue: Nanoseconds
  let resolve: Nanoseconds
  let connect: Nanoseconds
  let tlsHandshake: Nanoseconds
  let firstByte: Nanoseconds
  let idle: Nanoseconds
  let rateWindow: Nanoseconds
  let bytesPerWindow: Int64

  var connectionTotal: Nanoseconds { connect.advanced(saturating: tlsHandshake) }

  package init(_ timeouts: Timeouts, minimumRate: MinimumRate? = nil) throws(TransportError) {
    func limit(_ value: Duration?, _ phase: Timeouts.Phase, default fallback: Duration) throws(TransportError)
      -> Nanoseconds
    {
      let limit = Nanoseconds(clamping: value ?? fallback)
      guard limit > 0 else { throw .zeroLimit(phase) }
      return limit
    }
    _ = try limit(timeouts.total, .total, default: Timeouts.never)
    queue = Nanoseconds(clamping: timeouts.queue ?? Defaults.queue)
    resolve = try limit(timeouts.resolve, .resolve, default: Defaults.resolve)
    connect = try limit(timeouts.connect, .connect, default: Defaults.connect)
    tlsHandshake = try limit(timeouts.tlsHandshake, .tlsHandshake, default: Defaults.tlsHandshake)
    firstByte = try limit(timeouts.firstByte, .firstByte, default: Defaults.firstByte)
    idle = try limit(timeouts.idle, .idle, default: Defaults.idle)
    let rate = minimumRate.flatMap { $0.bytesPerSecond > 0 ? $0 : nil }
    rateWindow = try limit(rate?.window, .minimumRate, default: Timeouts.never)
    bytesPerWindow = Int64(min(Double(rate?.bytesPerSecond ?? 0) * rateWindow.inSeconds, 1e18).rounded(.up))
  }
}

/// Which limit a transfer is running against, and where its time went. It reads no clock itself.
package struct PhaseClock {
  package enum Stage: Comparable {
    /// Waiting for a connection slot.
    case queued
    /// Has a slot, and waits for the descriptor budget.
    case awaitingDescriptors
    /// Has a slot, and its hooks are being asked.
    case atGate
    /// Has a slot, and waits for TLS files to be read.
    case preparing
    case resolving, connecting, handshaking, sending, waiting, receiving
  }

  let limits: PhaseLimits
  let deadline: Nanoseconds
  package let startTime: Nanoseconds
  package private(set) var stage: Stage = .queued
  package private(set) var spans: TransferMetrics.Spans = TransferMetrics.Spans()
  package private(set) var lastActivity: Nanoseconds
  package private(set) var isPaused: Bool = false
  /// Set while each direction has an idle limit of its own.
  package var duplex: DuplexClock?
  private var stageStart: Nanoseconds
  private var windowStart: Nanoseconds
  private var windowBytes: Int64 = 0

  package init(limits: PhaseLimits, deadline: Nanoseconds, now: Nanoseconds) {
    self.limits = limits
    self.deadline = deadline
    (startTime, stageStart, lastActivity, windowStart) = (now, now, now, now)
  }

  package mutating func enter(_ next: Stage, at now: Nanoseconds) {
    let elapsed = now - stageStart
    switch stage {
    case .queued, .awaitingDescriptors, .atGate, .preparing: spans.queue += elapsed
    case .resolving: spans.resolve += elapsed
    case .connecting: spans.connect += elapsed
    case .handshaking: spans.tlsHandshake += elapsed
    case .sending: spans.upload += elapsed
    case .waiting: spans.firstByte += elapsed
    case .receiving: spans.download += elapsed
    }
    (stage, stageStart) = (next, now)
    restartWatch(at: now)
  }

  package mutating func noteBytes(_ count: Int, at now: Nanoseconds) {
    lastActivity = now
    windowBytes += Int64(count)
  }

  /// While a slow reader holds the transfer up, only the total limit runs. The server may then stop reading too.
  package mutating func setPaused(_ isPaused: Bool, at now: Nanoseconds) {
    self.isPaused = isPaused
    duplex?.restart(at: now)
    restartWatch(at: now)
  }

  /// When `expiredPhase` must next be asked. Mutating only so that a transfer's clock is not copied for it.
  package var nextCheck: Nanoseconds { mutating get { min(deadline, stageDeadline, windowEnd) } }

  package mutating func expiredPhase(at now: Nanoseconds) -> Timeouts.Phase? {
    if stageDeadline <= min(now, deadline) { return stagePhase }
    if deadline <= now { return .total }
    guard windowEnd <= now else { return nil }
    guard windowBytes >= limits.bytesPerWindow else { return .minimumRate }
    (windowStart, windowBytes) = (now, 0)
    return nil
  }

  /// The length of the limit that ran out.
  package func limit(of phase: Timeouts.Phase) -> Nanoseconds {
    phase == .total ? max(0, deadline - startTime) : phase == .minimumRate ? limits.rateWindow : stageLimit
  }

  private var movesBody: Bool { stage == .sending || stage == .receiving }
  private var windowEnd: Nanoseconds {
    movesBody && !isPaused ? windowStart.advanced(saturating: limits.rateWindow) : .max
  }

  private var stageDeadline: Nanoseconds {
    guard !isPaused else { return .max }
    return (movesBody ? duplex?.quietest?.since ?? lastActivity : stageStart).advanced(saturating: stageLimit)
  }

  private var stageLimit: Nanoseconds {
    switch stage {
    case .queued: limits.queue
    case .awaitingDescriptors: max(limits.queue, Defaults.shortestDescriptorWait)
    case .atGate: .max
    case .resolving: limits.resolve
    case .connecting: limits.connect
    case .preparing, .handshaking: limits.tlsHandshake
    case .waiting: limits.firstByte
    case .sending, .receiving: limits.idle
    }
  }

  private var stagePhase: Timeouts.Phase {
    switch stage {
    case .queued, .awaitingDescriptors, .atGate: .queue
    case .resolving: .resolve
    case .connecting: .connect
    case .preparing, .handshaking: .tlsHandshake
    case .waiting: .firstByte
    case .sending, .receiving: .idle
    }
  }

  private mutating func restartWatch(at now: Nanoseconds) {
    (lastActivity, windowStart, windowBytes) = (now, now, 0)
  }
}
