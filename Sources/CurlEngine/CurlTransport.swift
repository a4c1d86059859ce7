import EndpointCore
import Foundation

/// The engine: libcurl's multi interface on one Dispatch queue, with its own connections and limits.
///
/// Make one and keep it. It uses no CPU while idle, and frees its descriptors when it is released.
public final class CurlTransport: HTTPTransport, BaseTransport, DeadlineKeeping {
  /// A transport with the default options, for the whole process.
  public static let shared: CurlTransport = CurlTransport()

  /// The transport's options and its shutdown signal.
  public let transportContext: TransportContext
  private let loop: EventLoop
  private let defaultSettings: Result<TransferSettings, TransportError>
  private let failures: Locked<[TransportError.Kind: Int]> = Locked([:])

  /// Makes a transport. An unusable setting is reported by each request, as `invalidRequest`.
  ///
  /// - Parameters:
  ///   - options: The options that each endpoint's own are merged over.
  ///   - maxConnectionsPerHost: The most busy connections to one origin. Further requests wait their turn.
  ///   - maxConnections: The most busy connections in all. Nil means 1,024, or twice the cap per host if that is more.
  ///   - maxQueuedRequests: The most requests that may wait. One more fails as `resources`.
  ///   - log: Receives an entry for each attempt, and warnings.
  public init(
    options: TransferOptions = TransferOptions(), maxConnectionsPerHost: Int = 128,
    maxConnections: Int? = nil,
    maxQueuedRequests: Int = 250_000, log: LogEntryHandler? = nil
  ) {
    var context = TransportContext(options: options, shutdown: ShutdownSignal())
    context.log = log
    context.isEngine = true
    transportContext = context
    defaultSettings = Result { () throws(TransportError) in try TransferSettings(options) }
    loop = EventLoop(
      limits: ConnectionLimits(
        perHost: maxConnectionsPerHost, total: maxConnections, queued: maxQueuedRequests),
      environment: ProcessInfo.processInfo.environment)
  }

  deinit { loop.submit(.release) }

  /// Sends one request, following its redirects.
  public func send(_ request: TransportRequest) async throws -> TransportResponse {
    try await attempt(request)
  }

  /// Refuses new requests, lets those under way finish for `gracePeriod`, then ends the rest with `shutDown`.
  ///
  /// It returns when every connection is closed. Calling it again is safe, and can only shorten the wait.
  public func shutdown(gracePeriod: Duration = .seconds(10)) async {
    await withCheckedContinuation { continuation in
      loop.submit(.shutDown(grace: Nanoseconds(clamping: gracePeriod), continuation))
      transportContext.shutdown?.fire()
    }
  }

  /// The transport's counters and gauges, as of now.
  public var statistics: TransportStatistics {
    var statistics = loop.readStatistics()
    statistics.failures = failures.withLock { $0 }
    return statistics
  }

  package var keepsDeadline: Bool { true }

  package func noteFailure(_ kind: TransportError.Kind) { failures.withLock { $0[kind, default: 0] += 1 } }

  package func exchange(_ request: TransportRequest) async throws -> TransportResponse {
    let transfer = try makeTransfer(for: request)
    if let body = request.body {
      let idleLimit = min(transfer.settings.limits.idle, transfer.clock.deadline - transfer.clock.startTime)
      transfer.body = try await OutgoingBody(body, idleLimit: idleLimit, in: transportContext)
    }
    if Task.isCancelled { throw TransportError.cancelled.sent(false) }
    await withTaskCancellationHandler {
      await withUnsafeContinuation { continuation in
        transfer.caller = continuation
        transfer.isCallerOnSharedPool = withUnsafeCurrentTask { $0?.unownedTaskExecutor == nil }
        loop.submit(.start(transfer))
      }
    } onCancel: {
      loop.submit(.cancel(transfer))
    }
    if !transfer.warnings.isEmpty {
      let log = LogRoute(request.context.log, transportContext.log)
      await UserCode.run { for warning in transfer.warnings { log.warn(warning) } }
    }
    return try takeOutcome(of: transfer)
  }

  // These two are kept out of `exchange`, so that their locals are not part of every waiting load.
  @inline(never) private func makeTransfer(for request: TransportRequest) throws -> Transfer {
    try Transfer(
      request, settings: try settings(for: request), expiry: request.expiry(in: transportContext),
      total: request.total(in: transportContext), loop: loop)
  }

  @inline(never) private func takeOutcome(of transfer: Transfer) throws -> TransportResponse {
    return try (transfer.outcome.take() ?? .failure(.cancelled)).get()
  }

  private func settings(for request: TransportRequest) throws(TransportError) -> TransferSettings {
    if request.options.isEmpty { return try defaultSettings.get() }
    return try TransferSettings(request.options.merged(over: transportContext.options))
  }
}
