import EndpointCache
import EndpointCore
import EndpointCurlEngine
import Foundation

/// The engine: libcurl's multi interface on one Dispatch queue, with its own connections and limits.
///
/// Make one and keep it. It uses no CPU while idle, and frees its descriptors when it is released.
///
/// ```swift
/// let transport = CurlTransport(options: TransferOptions(timeouts: Timeouts(connect: .seconds(2))))
/// let api = try EndpointClient(baseURL: "https://billing.internal", transport: transport.retrying())
/// try await api.get("health")
/// await transport.shutdown()
/// ```
public final class CurlTransport: HTTPTransport, BuiltInTransport {
  /// A cookie in the jar.
  public typealias Cookie = JarCookie

  /// A transport with the default options, for the whole process.
  public static let shared: CurlTransport = CurlTransport()

  /// The transport's options and its shutdown signal.
  public let transportContext: TransportContext
  private let engine: Engine
  private let stages: Stages
  private let cache: ResponseCache?

  /// Makes a transport. An unusable setting is reported by ``validate()``, and by each request.
  ///
  /// Downloads count as busy connections, and idle connections never do. Open streams count only toward a cap that
  /// you set. An HTTP/2 host may have one connection more while another takes no new request, as after a rotation.
  /// One that the server is closing counts until its last request ends. The last eighth of `maxConnections` is for
  /// hosts that have none.
  ///
  /// Each pool keeps up to `maxConnections` idle connections, or a quarter of the limit on open files if that is
  /// less. Busy ones stay a sixteenth below the descriptor budget, whatever `maxConnections` says.
  ///
  /// - Parameters:
  ///   - options: The options that each endpoint's own are merged over.
  ///   - cache: Where responses are kept, if anywhere.
  ///   - maxConnectionsPerHost: The most busy connections to one origin, open streams included. Further requests wait
  ///     their turn. Nil means 128 beside the streams.
  ///   - maxConnections: The most busy connections in all, open streams included. Nil means 1,024 beside the streams, or
  ///     twice the cap per host if that is more.
  ///   - maxQueuedRequests: The most requests that may wait. One more fails as `resources`.
  ///   - log: Receives an entry for each attempt, and warnings.
  public convenience init(
    options: TransferOptions = TransferOptions(), cache: ResponseCache? = nil,
    maxConnectionsPerHost: Int? = nil,
    maxConnections: Int? = nil, maxQueuedRequests: Int = 250_000, log: LogEntryHandler? = nil
  ) {
    self.init(
      options: options,
      limits: ConnectionLimits(
        perHost: maxConnectionsPerHost, total: maxConnections, queued: maxQueuedRequests),
      log: log, time: .system, cache: cache)
  }

  init(
    options: TransferOptions, limits: ConnectionLimits, log: LogEntryHandler?, time: TimeSource,
    cache: ResponseCache? = nil
  ) {
    MallocArenas.fitToAddressSpace
    var context = TransportContext(options: options, shutdown: ShutdownSignal())
    context.time = time
    context.log = log
    context.attempts = AttemptRegister()
    context.tally = Tally()
    var variables = SettingsReader(environment: ProcessInfo.processInfo.environment, prefix: "ENDPOINT_")
    context.isTracedByEnvironment = variables.flag("TRACE") == true
    do { try variables.check() } catch { LogRoute(nil, log).warn("\(error), so nothing is traced") }
    engine = Engine(context: context, limits: limits)
    context.engine = engine
    self.cache = cache
    stages = Stages(above: engine, context: context, cache: cache)
    transportContext = stages.transport.transportContext
  }

  /// Finds every fault of the transport's settings that can be known without a connection. Call it at start-up.
  ///
  /// It reads the TLS files, compares the key with its certificate, looks at their dates, and tries each option on
  /// this libcurl and its OpenSSL. What is only odd, such as a certificate that expires soon, goes to the log.
  ///
  /// The dates are those of the certificate, your authorities and the revocation list. It also reads the proxy
  /// variables. It knows only the transport's options, and not a call's. It does not check that a revocation list
  /// is your authority's. Where libcurl does not use OpenSSL, it cannot look at dates or keys.
  ///
  /// - Throws: A `ConfigurationError` with all the faults.
  public func validate() async throws { try await engine.validate(adding: await cache?.findProblem()) }

  /// Sends one request, following its redirects.
  public func send(_ request: TransportRequest) async throws -> TransportResponse {
    try await stages.transport.send(request)
  }

  /// This transport, with a decorator around each hop: below downloads, redirects and decoding.
  ///
  /// The decorator sees every request that goes out, those to other origins too. To it a download is a stream,
  /// and a compressed body is still compressed. The result shares this transport's connections and its shutdown.
  ///
  /// - Parameter decorate: Called once, with the transport that makes one hop.
  /// - Returns: The transport to give a controller, or to decorate further.
  public func decoratingHops(_ decorate: (any HTTPTransport) -> any HTTPTransport) -> some HTTPTransport {
    stages.decoratingHops(decorate)
  }

  /// Refuses new requests, lets those under way finish for `gracePeriod`, then ends the rest with `shutDown`.
  ///
  /// It returns when every connection is closed. Calling it again is safe, and can only shorten the wait.
  public func shutdown(gracePeriod: Duration = .seconds(10)) async {
    await engine.shutdown(gracePeriod: gracePeriod)
  }

  /// A request as a `curl` command for a POSIX shell, which runs with this transport's TLS, proxy and connection options.
  ///
  /// **It holds every secret of the request and of those options,** so keep it out of logs; `TransportRequest.curlCommand` is
  /// the redacted form. It makes one hop, without an address policy, and without the headers that decorators would add.
  ///
  /// It includes the jar's cookies. A certificate or body that is not a plain file goes into a private temporary
  /// folder while the command runs. A streamed body is read from standard input. To include a decorator's token,
  /// ask for the command in a decorator below that one.
  ///
  /// ```swift
  /// let transport = CurlTransport()
  /// let api = try EndpointClient(baseURL: "https://billing.internal", transport: transport)
  /// print(try await transport.unredactedCurlCommand(for: api.transportRequest(for: Endpoint<Data>(pathPrefix: "plans"))))
  /// ```
  ///
  /// - Throws: The `TransportError` that an unusable option or TLS file would give the request.
  public func unredactedCurlCommand(for request: TransportRequest) async throws -> String {
    let options = request.options.merged(over: transportContext.options)
    var request = request
    request.takeStoredCookies(from: transportContext)
    return try await WorkerExecutor.secrets.perform { [engine, request] in
      try CurlCommand(request, options: options, environment: engine.environment)
        .text
    }
  }

  /// The transport's counters and gauges, as of now.
  public var statistics: TransportStatistics { engine.statistics }

  /// The cookies in the jar that have not expired. Only requests with `keepsCookies` send them, or add to them.
  public var cookies: [Cookie] { engine.cookieJar.cookies }

  /// Puts a cookie in the jar, in place of any with its name, domain and path. One that has expired removes that.
  public func setCookie(_ cookie: Cookie) throws { engine.cookieJar.set(try cookie.checked()) }

  /// Empties the jar.
  public func removeAllCookies() { engine.cookieJar.removeAll() }

  @usableFromInline package var hasUserCodeBelow: Bool { false }
}
