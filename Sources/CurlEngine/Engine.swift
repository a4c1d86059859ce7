import EndpointCore
import Foundation

/// The last stage: hands one hop to the event loop, and waits for its outcome.
final class Engine: BuiltInTransport {
  let transportContext: TransportContext
  /// As it was when the transport was made.
  let environment: [String: String] = ProcessInfo.processInfo.environment
  let proxies: ProxyEnvironment
  private let limits: ConnectionLimits
  private let loop: EventLoop
  private let settings: SettingsCache

  init(context: TransportContext, limits: ConnectionLimits) {
    transportContext = context
    settings = SettingsCache(base: context.options)
    proxies = ProxyEnvironment(environment)
    loop = EventLoop(limits: limits, time: context.time, environment: environment)
    self.limits = limits
  }

  deinit { loop.submit(.noMoreHops) }

  var hasUserCodeBelow: Bool { false }

  var statistics: TransportStatistics {
    var statistics = loop.readStatistics()
    statistics.failures = transportContext.attempts?.failures ?? [:]
    if let tally = transportContext.tally { statistics.take(tally) }
    return statistics
  }

  var cookieJar: CookieJar { loop.cookieJar }

  func validate() async throws {
    let check = try await WorkerExecutor.secrets.perform { [self] in
      ConfigurationCheck(transportContext, limits: limits, environment: environment)
    }
    let warnings =
      check.warnings
      + loop.withPools { pools in
        [
          pools.tlsRecords.takeKeyLogWarning(),
          pools.tlsRecords.expiryWarning(for: check.certificate, of: .client),
        ].compactMap { $0 }
      }
    let log = LogRoute(nil, transportContext.log)
    await UserCode.run { for warning in warnings { log.warn(warning) } }
    try ConfigurationError.check(
      check.problems + [await transportContext.cache?.findProblem()].compactMap { $0 })
  }

  func shutdown(gracePeriod: Duration) async {
    let attempts = transportContext.attempts
    attempts?.close { [loop] in loop.submit(.noMoreHops) }
    transportContext.shutdown?.fire()
    loop.submit(.beginShutdown)
    let alarm = Alarm(after: gracePeriod) { [loop] in
      loop.submit(.endAll)
      attempts?.graceEnd.open()
    }
    await withCheckedContinuation { loop.submit(.awaitClosing($0)) }
    alarm.cancel()
  }

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    let transfer = try makeTransfer(for: request)
    if transfer.mustOpenBody {
      try await openBody(of: transfer)
    }
    if Task.isCancelled { throw TransportError.cancelled.sent(false) }
    await withTaskCancellationHandler {
      await withUnsafeContinuation { start(transfer, resuming: $0) }
    } onCancel: {
      loop.submit(.cancel(transfer))
    }
    loop.synchronizeOutcomes()
    if !transfer.warnings.isEmpty { await logWarnings(of: transfer) }
    return try takeOutcome(of: transfer)
  }

  // These are kept out of `send`, so that their locals are not part of every waiting load.
  @inline(never) private func start(_ transfer: Transfer, resuming caller: UnsafeContinuation<Void, Never>) {
    transfer.caller = caller
    transfer.isCallerOnSharedPool = withUnsafeCurrentTask { $0?.unownedTaskExecutor == nil }
    loop.submit(.start(transfer))
  }

  @inline(never) private func logWarnings(of transfer: Transfer) async {
    let log = LogRoute(transfer.request.load.log, transportContext.log)
    await UserCode.run { for warning in transfer.warnings { log.warn(warning) } }
  }

  @inline(never) private func openBody(of transfer: Transfer) async throws {
    guard let body = transfer.request.body else { return }
    let idleLimit = min(transfer.clock.limits.idle, transfer.clock.deadline - transfer.clock.startTime)
    transfer.sending = Sending(try await OutgoingBody(body, idleLimit: idleLimit, in: transportContext))
  }

  @inline(never) private func makeTransfer(for request: TransportRequest) throws -> Transfer {
    let (settings, limits) = try settings.resolve(request.options)
    return try Transfer(
      request, settings: settings, limits: limits, expiry: request.expiry(in: transportContext),
      total: request.total(in: transportContext), loop: loop)
  }

  @inline(never) private func takeOutcome(of transfer: Transfer) throws -> TransportResponse {
    try (transfer.outcome.take() ?? .failure(.cancelled)).get()
  }

}
