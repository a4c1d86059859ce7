import EndpointCore
import Foundation

/// One hop, from the queue to exactly one outcome.
///
/// Unchecked because it changes hands: the caller's task sets it up, the loop's queue alone uses it once it
/// is submitted, and the task reads `outcome` and `warnings` after being resumed, when the loop is done with both.
final class Transfer: Scheduled, CredentialWaiter, @unchecked Sendable {
  private enum Life {
    case new, cancelledEarly, running, ended
  }

  let loop: EventLoop
  /// The load's limit as the user set it. After a retry or a token, less than that is left.
  let total: Nanoseconds
  let request: TransportRequest
  let settings: TransferSettings
  @exclusivity(unchecked) var body: OutgoingBody?
  @exclusivity(unchecked) var clock: PhaseClock
  @exclusivity(unchecked) var metrics: TransferMetrics = TransferMetrics()
  @exclusivity(unchecked) var hop: Hop = Hop()
  @exclusivity(unchecked) var seat: Seat?
  @exclusivity(unchecked) var credentialWait: CredentialWait = CredentialWait()

  var caller: UnsafeContinuation<Void, Never>?
  var isCallerOnSharedPool: Bool = false
  var outcome: Result<TransportResponse, TransportError>?
  private(set) var warnings: [String] = []
  /// Set once a streamed response has been handed over. The ending then goes here.
  var pipe: BodyPipe?
  @exclusivity(unchecked) private var life: Life = .new
  private var isAwaitingWake: Bool = false

  init(
    _ request: TransportRequest, settings: TransferSettings, expiry: Nanoseconds, total: Nanoseconds,
    loop: EventLoop
  ) throws(TransportError) {
    var request = request
    if let userInfo = request.url.userInfo {
      request.setBasicAuthorization(
        PercentEncoding.decode(userInfo.utf8.contains(UInt8(ascii: ":")) ? userInfo : userInfo + ":"))
    }
    self.request = request
    self.settings = settings
    self.loop = loop
    let now = Nanoseconds.now
    self.total = total
    clock = PhaseClock(limits: settings.limits, deadline: expiry, now: now)
    guard expiry > now else {
      throw TransportError(
        kind: .resources, message: "the total time ran out before this attempt could start", timeout: .total,
        requestWasSent: false)
    }
  }

  /// A transfer that may pause gets a connection of its own.
  var mayPause: Bool {
    if case .produced = body { return request.body?.isStreamed == true || !request.isDeliveredInMemory }
    return !request.isDeliveredInMemory
  }

  var startTime: Nanoseconds { clock.startTime }
  var isRunning: Bool { life == .running }

  /// The caller's task logs it, as the loop runs no user code.
  func warn(_ message: String) { warnings.append(message) }

  func start() {
    guard life == .new else { return fail(.cancelled) }
    life = .running
    enqueue()
  }

  func cancel() {
    // The task's handler can run before the task has submitted the transfer.
    if life == .new { life = .cancelledEarly }
    guard life == .running else { return }
    if hop.connection?.liveness.isLongSilent(at: .now) == true { suspectConnection() }
    fail(.cancelled)
  }

  func enqueue() {
    do {
      _ = try loop.openPoller()
      let seat = try makeSeat()
      let isAdmitted = try loop.admission.enter(seat)
      self.seat = seat
      if isAdmitted { dispatch() } else { reschedule() }
    } catch {
      fail(error)
    }
  }

  /// Hands the transfer, which has been admitted to a lane, to curl.
  func dispatch() {
    guard isRunning, let seat, let lane = seat.lane, let choice = hop.choice else { return }
    let now = Nanoseconds.now
    do {
      guard let pool = try loop.pools.pool(for: self, in: lane, by: choice, at: now) else {
        return enter(.preparing, at: now)
      }
      if lane.pool == nil {
        lane.pool = pool
        pool.note(choice.destination, at: now)
      } else if !lane.takesNewTransfers {
        return requeue()
      }
      if lane.busyConnectionCount == 0 && seat.shouldFollow { return follow(in: seat) }
      if hop.addresses == nil { hop.addresses = choice.destination.fixedAddresses }
      if let fixed = choice.socksTarget?.fixedAddresses { hop.socksTargetAddresses = fixed }
      hop.easy = try pool.add(self)
      if clock.stage != .connecting { enter(.connecting, at: now) }
    } catch {
      fail(error)
    }
  }

  private func makeSeat() throws(TransportError) -> Seat {
    let host = loop.admission.host(of: request.url.origin, unixSocket: settings.unixSocket)
    let isExclusive = mayPause
    if let last = host.lastRoute, last.choice.settings === settings,
      last.choice.route.isExclusive == isExclusive
    {
      hop.choice = last.choice
      return Seat(host: host, group: last.group, holder: self, wantsOwnConnection: wantsOwnConnection)
    }
    let choice = try RouteChoice(
      origin: request.url.origin, settings: settings, isExclusive: isExclusive, proxies: loop.proxies)
    hop.choice = choice
    return Seat(
      host: host, group: host.group(for: choice), holder: self, wantsOwnConnection: wantsOwnConnection)
  }

  func enter(_ stage: PhaseClock.Stage, at now: Nanoseconds = .now) {
    clock.enter(stage, at: now)
    reschedule()
  }

  func reschedule() { loop.timers.schedule(self, noLaterThan: min(clock.nextCheck, hop.fallbackTime)) }

  override func timerFired(at now: Nanoseconds) {
    if let phase = clock.expiredPhase(at: now) { return timeOut(phase) }
    if hop.fallbackTime <= now { seekOtherAddresses() }
    if isRunning { reschedule() }
  }

  /// Takes the transfer back from curl and from whatever else it waits for. It keeps its slot.
  func detach(at now: Nanoseconds = .now, stopsLiveStream: Bool = true) {
    forgetSockets()
    hop.fallbackTime = .max
    hop.feed.take()?.cancel()
    credentialWait.cancel()?.forget(self)
    stopLookup()
    if clock.isPaused { setSocketPaused(false) }
    guard let easy = hop.easy.take() else { return }
    // Curl would keep an HTTP/2 connection that may be hung, and whose server may not hear of the end.
    if !hop.didFinishCleanly && hop.hasLeft && hop.connection?.transferCount == 1 {
      easy.closeConnectionOnRemoval()
    }
    if stopsLiveStream && !hop.didFinishCleanly { drainConnectionIfAtRisk(at: now) }
    let connection = hop.connection
    leaveConnection()
    easy.pool.remove(easy, at: now)
    if let connection { easy.pool.readOnIfUnfinished(connection) }
  }

  func fail(_ error: TransportError) {
    guard life != .ended else { return }
    var error = error.sent(hop.hasLeft)
    error.metrics = end(hasFailed: error.kind != .cancelled)
    deliver(.failure(error))
  }

  func succeed() {
    guard life != .ended else { return }
    _ = end(hasFailed: false)
    deliver(.success(makeResponse()))
  }

  func makeResponse() -> TransportResponse {
    var response = TransportResponse(
      statusCode: hop.head.status, headers: hop.head.headers, body: hop.collector?.data ?? Data())
    response.isTruncated = hop.isTruncated
    response.metrics = metrics
    return response
  }

  func updateMetrics(at now: Nanoseconds) {
    clock.enter(clock.stage, at: now)
    metrics.spans = clock.spans
    metrics.bytesSent = hop.bytesSent
    metrics.bytesReceived = Int64(hop.bytesReceived)
  }

  private func end(hasFailed: Bool) -> TransferMetrics {
    let now = Nanoseconds.now
    life = .ended
    detach(at: now)
    if let seat = seat.take() { loop.admission.leave(seat, hasFailed: hasFailed) }
    loop.timers.remove(self)
    loop.transferDidEnd()
    updateMetrics(at: now)
    return metrics
  }

  private func deliver(_ result: Result<TransportResponse, TransportError>) {
    // The pipe's callbacks hold this transfer, so it lets go of the pipe.
    guard let pipe = pipe.take() else {
      outcome = result
      return wakeLater()
    }
    pipe.finish(result.map { $0.metrics })
  }

  func wakeLater() {
    if !isAwaitingWake { loop.wakeLater(self) }
    isAwaitingWake = true
  }

  /// A caller on the shared pool is added to `batch` instead of being resumed.
  func wake(batching batch: inout [UnsafeContinuation<Void, Never>]) {
    isAwaitingWake = false
    pipe?.flush()
    guard let caller = caller.take() else { return }
    if isCallerOnSharedPool { batch.append(caller) } else { caller.resume() }
  }
}
