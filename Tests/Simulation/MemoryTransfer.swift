import Endpoint

/// One hop to the servers in memory.
final class MemoryTransfer: SlotHolder, HopExchange, @unchecked Sendable {
  private static let connectTime = 0.001
  private static let chunkBytes = 1000

  private(set) var request: TransportRequest
  private(set) var slot: ConnectionSlot?
  private let engine: MemoryEngine
  private let connection = CountedConnection.withoutSocket
  private var clock: PhaseClock
  private let goesFirst: Bool
  private var life: TransferLife
  private var caller: CheckedContinuation<TransportResponse?, any Error>?
  private var failure: TransportError?
  private var metrics: TransferMetrics = TransferMetrics()
  private var pipe: BodyPipe?
  private var isConnected = false
  private var hasLeft = false
  private var limitTimer: Alarm?
  private var nextStep: Alarm?
  private var resume: (() -> Void)?

  init(_ request: TransportRequest, engine: MemoryEngine) throws {
    (self.request, self.engine) = (request, engine)
    goesFirst = request.progress?.takeClaimToGoFirst() == true
    life = TransferLife(hasHooks: request.hasHooks)
    let options = request.options.merged(over: engine.transportContext.options)
    let expiry = request.expiry(in: engine.transportContext)
    clock = PhaseClock(limits: try PhaseLimits(options.timeouts), deadline: expiry, now: .now)
    guard expiry > .now else {
      throw TransportError(kind: .resources, timeout: .total, requestWasSent: false)
    }
  }

  func awaitSlot() async throws { _ = try await run(sending: nil) }

  func send(_ hop: TransportRequest) async throws -> TransportResponse? { try await run(sending: hop) }

  func releaseSlot() {
    switch life.release() {
    case .withdraw: end()
    case .leaveQueue: leaveQueue()
    case .nothing: break
    }
  }

  func run(sending signed: TransportRequest?) async throws -> TransportResponse? {
    if Task.isCancelled { throw TransportError.cancelled.sent(false) }
    if engine.transportContext.attempts?.graceEnd.isOpen == true { throw TransportError.shutDown.sent(false) }
    if let failure { throw failure }
    request = signed ?? request
    return try await withTaskCancellationHandler {
      try await withCheckedThrowingContinuation {
        caller = $0
        if life.start(isSigned: signed != nil) { start() } else if life.proceed() { dispatch() }
      }
    } onCancel: {
      engine.scheduler.run { self.fail(.cancelled) }
    }
  }

  private func start() {
    engine.transfers.append(self)
    let slot = engine.makeSlot(for: self)
    self.slot = slot
    if (try? engine.admission.enter(slot, goesFirst: goesFirst)) == true { return dispatch() }
    life.noteWait(hasLeft: false)
    enter(.queued)
    engine.admitWaiting()
  }

  func dispatch() {
    if life.nextStep() == .ask {
      enter(.atGate)
      return caller.take()?.resume(returning: nil) ?? ()
    }
    guard let slot, engine.admission.claimNewConnection(for: slot) else {
      return fail(TransportError(kind: .resources))
    }
    enter(.connecting)
    after(Self.connectTime) { $0.arrive() }
  }

  func openerDidStartHandshake(at now: Nanoseconds) {}
  func requeue() {}

  func fail(_ error: TransportError) {
    guard life.isRunning else { return }
    var error = error.sent(hasLeft)
    error.metrics = metrics
    failure = error
    end()
    pipe.take()?.finish(.failure(error))
    caller.take()?.resume(throwing: error)
  }

  private func arrive() {
    let (visit, reply) = engine.service.receive(request, from: engine.process)
    guard let reply, let slot else {
      let isRefused = engine.service.visits[visit].trouble == .refusing
      return fail(
        isRefused ? TransportError(kind: .notResponding) : .tls(.expired, "the certificate has expired"))
    }
    engine.admission.take(connection, for: slot)
    (isConnected, hasLeft) = (true, true)
    enter(.waiting)
    guard reply.ending != .silence else { return }
    after(reply.delay) { transfer in
      guard reply.ending != .reset else { return transfer.fail(TransportError(kind: .notResponding)) }
      transfer.engine.service.visits[visit].answerTime = transfer.engine.scheduler.seconds
      transfer.receiveHead(of: reply, in: visit)
    }
  }

  private func receiveHead(of reply: Service.Reply, in visit: Int) {
    enter(.receiving)
    let options = request.options.merged(over: engine.transportContext.options)
    var response = TransportResponse(statusCode: reply.status, headers: reply.headers)
    guard BodyRules(options).plan(for: request, status: reply.status, headers: reply.headers).isStreamed
    else {
      guard reply.ending == .whole else { return fail(TransportError(kind: .interrupted)) }
      response.body = reply.body
      end()
      return caller.take()?.resume(returning: response) ?? ()
    }
    let pipe = BodyPipe(
      capacity: Self.chunkBytes, onDrain: { self.engine.scheduler.run { self.resume.take()?() } },
      onAbandon: { _ in
        self.engine.service.visits[visit].wasLeft = true
        self.engine.scheduler.run { self.fail(.cancelled) }
      })
    self.pipe = pipe
    response.stream = TransportBody(reader: BodyReader(pipe))
    caller.take()?.resume(returning: response)
    receive(reply.ending == .cut ? reply.body.prefix(reply.body.count / 2) : reply.body, of: reply)
  }

  private func receive(_ rest: Data, of reply: Service.Reply) {
    guard let pipe else { return }
    guard !rest.isEmpty else {
      if reply.ending == .endless { return after(0.3) { $0.receive(reply.body, of: reply) } }
      guard reply.ending == .whole else { return fail(TransportError(kind: .interrupted)) }
      end()
      return self.pipe.take()?.finish(.success(TransferMetrics())) ?? ()
    }
    let isTaken = Array(rest.prefix(Self.chunkBytes)).withUnsafeBufferPointer(pipe.offer) == .taken
    clock.setPaused(!isTaken, at: .now)
    watchLimit()
    guard isTaken else {
      resume = { self.receive(rest, of: reply) }
      return
    }
    metrics.bytesReceived += Int64(min(rest.count, Self.chunkBytes))
    pipe.flush()
    after(0.005) { $0.receive(rest.dropFirst(Self.chunkBytes), of: reply) }
  }

  private func enter(_ stage: PhaseClock.Stage) {
    clock.enter(stage, at: .now)
    watchLimit()
  }

  private func watchLimit() {
    limitTimer = Alarm(after: .nanoseconds(clock.nextCheck - .now)) { [self] in
      guard let phase = clock.expiredPhase(at: .now) else { return watchLimit() }
      var facts = FailureFacts(.timeout(phase, limit: clock.limit(of: phase)), stage: clock.stage)
      facts.requestHasLeft = hasLeft
      facts.isPausedByReader = clock.isPaused
      fail(FailureClassifier.classify(facts))
    }
  }

  private func after(_ seconds: Double, _ step: @escaping @Sendable (MemoryTransfer) -> Void) {
    nextStep = Alarm(after: .seconds(seconds)) { step(self) }
  }

  private func end() {
    let keepsSlot = life.end(hasSlot: hasLeft)
    (limitTimer, nextStep, resume) = (nil, nil, nil)
    engine.transfers.removeAll { $0 === self }
    if let slot, isConnected { engine.admission.release(connection, from: slot) }
    if !keepsSlot { leaveQueue() }
  }

  private func leaveQueue() {
    slot.take().map { engine.admission.leave($0, hasFailed: false) }
    engine.admitWaiting()
  }
}
