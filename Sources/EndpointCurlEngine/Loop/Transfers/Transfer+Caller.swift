import EndpointCore

/// The side of a transfer that runs in its caller's task.
extension Transfer: HopExchange {
  /// A task that waits for the loop.
  struct Caller: Sendable {
    let continuation: UnsafeContinuation<Void, Never>
    let isOnSharedPool: Bool
  }

  /// What the loop has for the caller.
  struct Answer {
    /// Nil if the hop has its slot, and is at the gate.
    var outcome: Result<TransportResponse, TransportError>?
    var warnings: [String] = []
  }

  /// Opens a body that is not at hand.
  @inline(never) private func openBody() async throws {
    guard let body = request.body else { return }
    let idleLimit = min(clock.limits.idle, clock.deadline - clock.startTime)
    sending = Sending(try await OutgoingBody(body, idleLimit: idleLimit, in: context))
  }

  func awaitSlot() async throws { _ = try await run(sending: nil) }

  func send(_ hop: TransportRequest) async throws -> TransportResponse? { try await run(sending: hop) }

  func releaseSlot() { if hasBeenAtGate { loop.submit(.release(self)) } }

  /// Hands the hop to the loop, and waits for its answer. `signed` is the hop as the gate has let it go.
  @inline(__always) nonisolated(nonsending) func run(sending signed: TransportRequest?) async throws
    -> TransportResponse?
  {
    if !hasBeenAtGate && mustOpenBody { try await openBody() }
    if Task.isCancelled { throw TransportError.cancelled.sent(false) }
    await withTaskCancellationHandler {
      await withUnsafeContinuation { submit(signed, resuming: $0) }
    } onCancel: {
      loop.submit(.cancel(self))
    }
    loop.synchronizeOutcomes()
    if !answer.warnings.isEmpty { await logWarnings() }
    return try takeResponse()
  }

  // These are kept out of `run`, so that their locals are not part of every waiting load.
  @inline(never) private func submit(
    _ signed: TransportRequest?, resuming continuation: UnsafeContinuation<Void, Never>
  ) {
    let caller = Caller(
      continuation: continuation, isOnSharedPool: withUnsafeCurrentTask { $0?.unownedTaskExecutor == nil })
    loop.submit(hasBeenAtGate ? .proceed(self, signed, caller) : .start(self, signed, caller))
  }

  @inline(never) private func logWarnings() async {
    let (warnings, log) = (exchange(&answer.warnings, with: []), request.log(in: context))
    await UserCode.run { for warning in warnings { log.warn(warning) } }
  }

  @inline(never) private func takeResponse() throws -> TransportResponse? {
    guard let outcome = answer.outcome.take() else {
      hasBeenAtGate = true
      return nil
    }
    return try outcome.get()
  }
}
