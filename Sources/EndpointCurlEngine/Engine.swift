import EndpointCore
import Foundation

/// The last stage: hands one hop to the event loop, and waits for its outcome.
package final class Engine: QueueingTransport {
  package let transportContext: TransportContext
  /// As it was when the transport was made.
  package let environment: [String: String] = ProcessInfo.processInfo.environment
  let proxies: ProxyEnvironment
  private let limits: ConnectionLimits
  private let loop: EventLoop
  private let settings: SettingsCache

  package init(context: TransportContext, limits: ConnectionLimits) {
    transportContext = context
    settings = SettingsCache(base: context.options)
    proxies = ProxyEnvironment(environment)
    loop = EventLoop(limits: limits, time: context.time, environment: environment)
    self.limits = limits
  }

  deinit { loop.submit(.noMoreHops) }

  package var hasUserCodeBelow: Bool { false }

  package var statistics: TransportStatistics {
    var statistics = loop.readStatistics()
    statistics.failures = transportContext.attempts?.failures ?? [:]
    if let tally = transportContext.tally { statistics.take(tally) }
    return statistics
  }

  package var cookieJar: CookieJar { loop.cookieJar }

  package func validate(adding problem: ConfigurationError.Problem?) async throws {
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
    try ConfigurationError.check(check.problems + [problem].compactMap { $0 })
  }

  package func shutdown(gracePeriod: Duration) async {
    let attempts = transportContext.attempts
    attempts?.close { [loop] in loop.submit(.noMoreHops) }
    transportContext.shutdown?.fire()
    loop.submit(.beginShutdown)
    let alarm = Alarm(after: gracePeriod) { [loop] in
      loop.submit(.endAll)
      attempts?.graceEnd.open()
    }
    await withUnsafeContinuation { loop.submit(.awaitClosing($0)) }
    alarm.cancel()
  }

  package func send(_ request: TransportRequest) async throws -> TransportResponse {
    guard let response = try await makeTransfer(for: request).run(sending: nil) else {
      throw TransportError.cancelled
    }
    return response
  }

  package func makeExchange(for hop: TransportRequest) throws -> any HopExchange {
    try makeTransfer(for: hop)
  }

  @inline(never) private func makeTransfer(for request: TransportRequest) throws -> Transfer {
    let (settings, limits) = try settings.resolve(request.options)
    return try Transfer(request, settings: settings, limits: limits, context: transportContext, loop: loop)
  }
}
