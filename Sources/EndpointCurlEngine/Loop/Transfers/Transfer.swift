import EndpointCore
import Foundation

/// One hop, from the queue to exactly one outcome.
///
/// Unchecked because it changes hands: the caller's task sets it up, the loop's queue alone uses it once it
/// is submitted, and the task reads `answer` after being resumed, which the loop writes only while the task waits.
final class Transfer: Scheduled, CredentialWaiter, @unchecked Sendable {
  enum Detachment {
    /// Curl itself ended the transfer, with success.
    case finished
    /// The server or the connection ended it, and it will go out again.
    case lost
    /// We stop it, perhaps with frames in flight.
    case stopped
  }

  let loop: EventLoop
  /// The load's limit as the user set it. After a retry or a token, less than that is left.
  let total: Nanoseconds
  @exclusivity(unchecked) private(set) var request: TransportRequest
  // Each look into the request is a call to another module. These never change, and are asked often.
  let isUpgrade: Bool
  let isDownload: Bool
  let isDeliveredInMemory: Bool
  let settings: TransferSettings
  private(set) var trace: HopTrace?
  let context: TransportContext
  private let goesFirst: Bool
  @exclusivity(unchecked) var clock: PhaseClock
  @exclusivity(unchecked) var metrics: TransferMetrics = TransferMetrics()

  // The parts, in the order of a hop. Each keeps its own state, and the extension of its name drives it.
  @exclusivity(unchecked) var credentialWait: CredentialWait = CredentialWait()
  @exclusivity(unchecked) var leases: Leases = Leases()
  @exclusivity(unchecked) var resolving: Resolving = Resolving()
  @exclusivity(unchecked) var connecting: Connecting = Connecting()
  @exclusivity(unchecked) var sending: Sending = Sending(nil)
  @exclusivity(unchecked) var history: SendHistory = SendHistory()
  @exclusivity(unchecked) var receiving: Receiving
  @exclusivity(unchecked) var upgrading: Upgrading?
  /// The jar's cookies, if they have changed since the request took them.
  private var laterCookies: [String]?

  // Where it is.
  @exclusivity(unchecked) private(set) var choice: RouteChoice?
  @exclusivity(unchecked) private(set) var slot: ConnectionSlot?
  @exclusivity(unchecked) private(set) var easy: EasyHandle?
  @exclusivity(unchecked) var connection: Connection?
  /// Its HTTP/2 stream, where curl's trace shows that.
  @exclusivity(unchecked) var stream: Int?

  @exclusivity(unchecked) private(set) var originRow: OriginTable.Row?

  // Why one of our callbacks has stopped curl.
  @exclusivity(unchecked) var failure: TransportError?
  @exclusivity(unchecked) var detour: Detour?

  // The way back to the caller.
  @exclusivity(unchecked) private var caller: Caller?
  @exclusivity(unchecked) var answer: Answer = Answer()
  /// Only the caller's task uses it.
  var hasBeenAtGate: Bool = false
  /// What has come about since the last answer.
  @exclusivity(unchecked) private var nextAnswer: Answer = Answer()
  @exclusivity(unchecked) private var owesAnswer: Bool = false
  @exclusivity(unchecked) private var life: TransferLife
  @exclusivity(unchecked) private var isAwaitingWake: Bool = false

  init(
    _ request: TransportRequest, settings: TransferSettings, limits: PhaseLimits, context: TransportContext,
    loop: EventLoop
  ) throws(TransportError) {
    let request = request.withUserInfoAsHeader
    self.request = request
    (isUpgrade, isDownload) = (request.isUpgrade, request.isDownload)
    isDeliveredInMemory = request.isDeliveredInMemory
    self.settings = settings
    self.context = context
    goesFirst = request.progress?.takeClaimToGoFirst() == true
    life = TransferLife(hasHooks: request.hasHooks)
    trace = HopTrace.make(for: request)
    receiving = Receiving(allowsSwitch: isUpgrade)
    if !isUpgrade { sending = Sending(request.body.flatMap(OutgoingBody.init(inMemory:))) }
    self.loop = loop
    let now = Nanoseconds.now
    let expiry = request.expiry(in: context)
    total = request.total(in: context)
    clock = PhaseClock(limits: limits, deadline: expiry, now: now)
    guard expiry > now else {
      throw TransportError(
        kind: .resources, message: "the total time ran out before this attempt could start", timeout: .total,
        requestWasSent: false)
    }
  }

  /// A transfer that may pause gets a connection of its own.
  var mayPause: Bool {
    if sending.isProduced { return request.body?.isStreamed == true || !isDeliveredInMemory }
    return !isDeliveredInMemory
  }

  var startTime: Nanoseconds { clock.startTime }
  var isRunning: Bool { life.isRunning }

  /// The headers to send now. The jar is asked again, as a session may have rotated while the request waited.
  func takeOutgoingHeaders() -> HeaderFields {
    guard settings.keepsCookies else { return request.withCookiesInOneLine.headers }
    var sent = request
    sent.storedCookies = loop.cookieJar.pairs(for: request)
    laterCookies = sent.storedCookies == request.storedCookies ? nil : sent.storedCookies
    return sent.withCookiesInOneLine.headers
  }

  /// The caller's task logs it, as the loop runs no user code.
  func warn(_ message: String) { nextAnswer.warnings.append(message) }

  func start(sending signed: TransportRequest?, for caller: Caller) {
    self.caller = caller
    signed.map(take(signed:))
    guard !loop.isEnding else { return fail(.shutDown) }
    guard life.start(isSigned: signed != nil) else { return fail(.cancelled) }
    originRow = loop.origins.noteStart(to: request.origin, at: startTime)
    enqueue()
  }

  /// The gate has let it go. It may have failed while it stood there.
  func proceed(sending signed: TransportRequest?, for caller: Caller) {
    self.caller = caller
    guard life.proceed() else { return wakeLater() }
    signed.map(take(signed:))
    dispatch()
  }

  /// The gate is done with it.
  func release() {
    switch life.release() {
    case .withdraw:
      originRow.take()?.figures.inFlight -= 1
      _ = end(failure: .cancelled)
    case .leaveQueue: slot.take().map { loop.admission.leave($0, hasFailed: false) }
    case .nothing: break
    }
  }

  private func take(signed: TransportRequest) {
    request = signed.withUserInfoAsHeader
    if trace != nil { trace = HopTrace.make(for: request) }
  }

  func cancel() {
    guard life.cancel() else { return }
    if connection?.liveness.isLongSilent(at: .now) == true { suspectConnection() }
    fail(.cancelled)
  }

  func enqueue() {
    do {
      let slot = try makeSlot()
      let isAdmitted = try loop.admission.enter(slot, goesFirst: goesFirst)
      self.slot = slot
      guard !isAdmitted else { return dispatch() }
      trace?.note("waiting for a free connection")
      enter(.queued, at: startTime)
    } catch {
      fail(error)
    }
  }

  /// Hands the transfer, which has been admitted to a lane, to curl.
  func dispatch() {
    guard isRunning, leases.awaited == nil, let slot, let lane = slot.lane, let choice else { return }
    if let claim = shareClaim, !obtain(claim) { return }
    let now = Nanoseconds.now
    switch life.nextStep() {
    case .send: break
    case .standBy: return
    case .ask:
      enter(.atGate, at: now)
      return handOver(nil)
    }
    do {
      guard let pool = try findPool(for: lane, by: choice, at: now) else { return }
      if lane.pool == nil {
        lane.pool = pool
        pool.note(choice.destination, at: now)
      } else if !lane.takesNewTransfers {
        return requeue()
      }
      if lane.busyConnectionCount == 0 && slot.shouldFollow { return follow(in: slot) }
      if let identity = pool.credentials.identity {
        loop.pools.tlsRecords.expiryWarning(for: identity.snapshot.certificate, of: .client).map(warn)
      }
      resolving.adoptFixedAddresses(of: choice)
      easy = try pool.add(self)
      if clock.stage != .connecting { enter(.connecting, at: now) }
    } catch {
      fail(error)
    }
  }

  /// Nil if the transfer must wait first, and will be dispatched again.
  private func findPool(for lane: Lane, by choice: RouteChoice, at now: Nanoseconds) throws(TransportError)
    -> ConnectionPool?
  {
    switch try loop.pools.find(for: self, in: lane, by: choice, at: now) {
    case .pool(let pool):
      return pool
    case .awaitingFiles:
      enter(.preparing, at: now)
      return nil
    case .none(let credentials):
      // With the socket that a new pool always needs, or pools alone could use the budget up.
      let pollerCount = loop.hasPoller ? 0 : Poller.descriptorCount
      guard obtain(.sockets(pollerCount + ConnectionPool.ownDescriptorCount + 1)) else { return nil }
      let poller = try loop.openPoller { leases.splitOff(Poller.descriptorCount) }
      return try loop.pools.makePool(
        for: self, by: choice, credentials: credentials, poller: poller,
        lease: leases.splitOff(ConnectionPool.ownDescriptorCount))
    }
  }

  private func makeSlot() throws(TransportError) -> ConnectionSlot {
    let host = loop.admission.host(
      of: request.origin, unixSocket: settings.unixSocket, isStream: isStream)
    let isExclusive = mayPause
    if let last = host.lastRoute, last.choice.settings === settings,
      last.choice.isExclusive == isExclusive, last.choice.isStream == isStream,
      last.choice.route.isUpgrade == isUpgrade
    {
      choice = last.choice
      return ConnectionSlot(
        host: host, group: last.group, holder: self, wantsOwnConnection: wantsOwnConnection,
        refusesSharing: refusesSharing, holdsShare: holdsShare)
    }
    let choice = try RouteChoice(
      origin: request.origin, settings: settings, isExclusive: isExclusive, isStream: isStream,
      isUpgrade: isUpgrade, proxies: loop.proxies)
    self.choice = choice
    return ConnectionSlot(
      host: host, group: host.group(for: choice), holder: self, wantsOwnConnection: wantsOwnConnection,
      refusesSharing: refusesSharing, holdsShare: holdsShare)
  }

  func enter(_ stage: PhaseClock.Stage, at now: Nanoseconds = .now) {
    if stage < .atGate { noteWait() }
    clock.enter(stage, at: now)
    reschedule()
  }

  func noteWait() { life.noteWait(hasLeft: history.hasLeft) }

  func reschedule() {
    let phaseTime =
      upgrading?.isHandedOver == true
      ? .max : min(clock.nextCheck, connecting.fallbackTime, receiving.discardingEnd)
    loop.timers.schedule(self, noLaterThan: min(phaseTime, upgrading?.nextTime ?? .max))
  }

  override func timerFired(at now: Nanoseconds) {
    if let upgrading {
      if upgrading.isHandedOver { return serveUpgrade() }
      if upgrading.nextTime <= now { return concludeRefusal(isWhole: false) }
    }
    if receiving.discardingEnd <= now { return cancel() }
    stopClockOfEndedResponse(at: now)
    if let phase = clock.expiredPhase(at: now) { return timeOut(phase) }
    if connecting.fallbackTime <= now { seekOtherAddresses() }
    if isRunning { reschedule() }
  }

  /// Takes the transfer back from curl and from whatever else it waits for. It keeps its slot.
  func detach(because reason: Detachment = .stopped, at now: Nanoseconds = .now) {
    forgetSockets()
    connecting.cancelFallback()
    sending.stopSource()
    credentialWait.cancel()?.forget(self)
    stopLookup()
    if clock.isPaused { setSocketPaused(false) }
    upgrading?.socket = nil
    guard let easy = easy.take() else { return }
    // Curl would keep an HTTP/2 connection that may be hung, and whose server may not hear of the end.
    if reason != .finished && history.hasLeft && connection?.transferCount == 1 {
      easy.closeConnectionOnRemoval()
    }
    if reason == .stopped { drainConnectionIfAtRisk(at: now) }
    let connection = connection
    leaveConnection()
    easy.pool.remove(easy, at: now)
    guard let connection else { return }
    if isUpgrade { easy.pool.discard(connection) } else { easy.pool.readOnIfUnfinished(connection) }
  }

  func fail(_ error: TransportError) {
    guard !life.hasEnded else { return }
    var error = error.sent(history.hasLeft)
    error.metrics = end(failure: error.kind)
    deliver(.failure(error))
  }

  func succeed(at now: Nanoseconds = .now) {
    guard !life.hasEnded else { return }
    _ = end(failure: nil, at: now)
    deliver(.success(makeResponse()))
  }

  func makeResponse() -> TransportResponse {
    var response = receiving.makeResponse()
    response.metrics = metrics
    if let laterCookies { response.laterCookies = laterCookies }
    if receiving.head.contentLength == nil && hasUnprovenEnd { response.hasUnprovenEnd = true }
    // A refusal may echo a cookie that it got, one of an earlier hop, or one that it sets.
    if response.statusCode >= 400 {
      response.hiddenValues.add((laterCookies ?? request.storedCookies).map { HeaderFields.cookie($0).value })
      if settings.keepsCookies { response.hiddenValues.add(loop.cookieJar.cookies.map(\.value)) }
    }
    if response.statusCode >= 300, let proxy = choice?.route.proxy {
      response.hiddenValues.add(proxy.secrets)
    }
    return response
  }

  func updateMetrics(at now: Nanoseconds) {
    clock.enter(clock.stage, at: now)
    metrics.spans = clock.spans
    metrics.bytesSent = sending.byteCount
    metrics.bytesReceived = Int64(receiving.byteCount)
    guard let upgrading else { return }
    metrics.bytesSent = Int64(request.body?.data?.count ?? 0) + (upgrading.pump?.bytesSent ?? 0)
    metrics.bytesReceived += upgrading.pump?.bytesReceived ?? 0
  }

  private func end(failure: TransportError.Kind?, at now: Nanoseconds = .now) -> TransferMetrics {
    let keepsSlot = life.end(hasSlot: slot?.lane != nil)
    detach(at: now)
    releaseLeases()
    let hasFailed = failure != nil && failure != .cancelled
    if keepsSlot, let slot {
      loop.admission.stopConnecting(slot, hasFailed: hasFailed)
    } else if let slot = slot.take() {
      loop.admission.leave(slot, hasFailed: hasFailed)
    }
    loop.timers.remove(self)
    loop.transferDidEnd()
    trace?.finish()
    updateMetrics(at: now)
    originRow?.noteEnd(
      status: receiving.head.status, failure: failure, metrics: metrics, after: now - startTime)
    return metrics
  }

  private func deliver(_ result: Result<TransportResponse, TransportError>) {
    if let upgrading, upgrading.isHandedOver {
      guard case .failure(let error) = result else { return endChannel(upgrading, failure: nil) }
      return endChannel(upgrading, failure: error)
    }
    guard let pipe = receiving.takePipe() else { return handOver(result) }
    pipe.finish(result.map { $0.metrics })
  }

  /// Nil sends the caller to the gate.
  func handOver(_ result: Result<TransportResponse, TransportError>?) {
    nextAnswer.outcome = result
    owesAnswer = true
    wakeLater()
  }

  func wakeLater() {
    if !isAwaitingWake { loop.wakeLater(self) }
    isAwaitingWake = true
  }

  /// Leaves the caller its answer, and adds it to those to resume: to `batch` if it is on the shared pool.
  func wake(
    batching batch: inout [UnsafeContinuation<Void, Never>], others: inout [UnsafeContinuation<Void, Never>]
  ) {
    isAwaitingWake = false
    receiving.pipe?.flush()
    guard owesAnswer, let caller = caller.take() else { return }
    owesAnswer = false
    swap(&answer, &nextAnswer)
    if caller.isOnSharedPool { batch.append(caller.continuation) } else { others.append(caller.continuation) }
  }
}
