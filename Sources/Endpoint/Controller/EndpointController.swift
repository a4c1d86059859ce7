import EndpointCore

/// Calls one API. Make one for each API and keep it; it may be used from any thread or task.
///
/// Its verbs, such as `get` and `post`, serve plain calls. `load` takes an ``Endpoint``, which describes a request as an object.
///
/// ```swift
/// struct Plan: Codable { let id: Int, name: String }
///
/// let api = try EndpointClient(baseURL: "https://billing.internal/v1", credentials: .bearer("token"), retry: RetryPolicy())
/// let plan: Plan = try await api.get("plans/\(17)")
/// let health: String = try await api.get("health")
/// try await api.post("plans", json: plan)
/// ```
///
/// A call throws `TransportError` if no usable response came, and `ResponseError<ServerError>` if the
/// response is not what was expected.
public final class EndpointController<ServerError: EndpointServerError>: Sendable {
  /// The server of endpoints that name none, and the home of the bearer token.
  public let defaultServerUrl: URL?
  let loader: Loader

  private let callbacks: CallbackRunner
  private let ownTransport: CurlTransport?

  /// Makes a controller whose endpoints may each name their own server.
  ///
  /// - Parameters:
  ///   - defaultServerUrl: The server of endpoints that name none.
  ///   - transport: A `CurlTransport`, a decorator around one, or a test double.
  ///   - callbackQueue: Where completions run.
  ///   - log: Receives an entry for each attempt, and warnings.
  public convenience init(
    defaultServerUrl: URL? = nil, transport: any HTTPTransport = CurlTransport.shared,
    callbackQueue: DispatchQueue = .main, log: LogEntryHandler? = nil
  ) {
    self.init(
      url: defaultServerUrl, server: defaultServerUrl.map(ServerURL.init), headers: nil, coders: Coders(),
      stack: ClientStack(transport), callbackQueue: callbackQueue, log: log)
  }

  /// Makes a whole client for the API at `baseURL`.
  ///
  /// With `options`, `credentials` or `retry`, and no `transport`, it has connections of its own. So make it once and
  /// keep it. With none of those it uses `CurlTransport.shared`.
  ///
  /// - Parameters:
  ///   - baseURL: The start of each call's URL. Its path, query and user info are kept as they are written.
  ///   - headers: Sent with every request to the base's origin, and to no other. A request's own header wins.
  ///   - options: Timeouts, TLS and other options for every call. A call's own are merged over them.
  ///   - credentials: Sent to the base's origin, and to no other. Each retry gets a valid token.
  ///   - retry: When to send a request again. By default none is.
  ///   - transport: What sends the requests: a `CurlTransport`, decorators around one, or a test double.
  ///   - decoder: Reads all JSON that names no decoder of its own. By default keys are as they come, and dates are RFC 3339.
  ///   - encoder: Writes all JSON that names no encoder of its own.
  ///   - callbackQueue: Where completions run.
  ///   - log: Receives an entry for each attempt, and warnings.
  /// - Throws: An `invalidRequest` error that says what is wrong with the URL, a header or the credentials.
  public convenience init(
    baseURL: String, headers: [String: String] = [:], options: TransferOptions? = nil,
    credentials: EndpointCredentials? = nil, retry: RetryPolicy? = nil, transport: (any HTTPTransport)? = nil,
    decoder: (any JSONBodyDecoder)? = nil, encoder: (any JSONBodyEncoder)? = nil,
    callbackQueue: DispatchQueue = .main, log: LogEntryHandler? = nil
  ) throws {
    let base: RequestURL
    do {
      base = try RequestURL(baseURL.trimmingPasteMarks.withHTTPScheme)
    } catch {
      throw TransportError.invalidRequest("the baseURL is unusable: \(error.message)")
    }
    let headers = try credentials?.added(to: headers, for: base) ?? headers
    self.init(
      url: base.foundationURL, server: ServerURL(parsed: base),
      headers: headers.isEmpty ? nil : try DefaultHeaders(headers, for: base.origin),
      coders: Coders(decoder: decoder, encoder: encoder),
      stack: ClientStack(
        above: transport, options: options, credentials: credentials, retry: retry, for: base.origin),
      callbackQueue: callbackQueue, log: log)
  }

  private init(
    url: URL?, server: ServerURL?, headers: DefaultHeaders?, coders: Coders, stack: ClientStack,
    callbackQueue: DispatchQueue, log: LogEntryHandler?
  ) {
    defaultServerUrl = url
    ownTransport = stack.own
    let pipeline = Pipeline(transport: stack.top, log: log, coders: coders, options: stack.options) {
      ResponseError<ServerError>($0, of: $1, to: $2, decoder: coders.decoder)
    }
    loader = Loader(pipeline: pipeline, defaultServer: server, defaultHeaders: headers)
    callbacks = CallbackRunner(queue: callbackQueue, log: pipeline.log)
    pipeline.events.setSender(self)
  }

  /// Refuses new calls with `shutDown`, and waits up to `gracePeriod` for those under way.
  ///
  /// A client with connections of its own then ends the rest, streams too, and closes those. `CurlTransport.shared`
  /// and a transport that you passed may serve others, so they go on, with whatever is still open on them.
  public func shutdown(gracePeriod: Duration = .seconds(10)) async {
    guard let ownTransport else { return await loader.pipeline.close(within: gracePeriod) }
    await ownTransport.shutdown(gracePeriod: gracePeriod)
  }

  /// A new stream of this controller's events. It keeps the newest 256 that have not been read.
  ///
  /// Events from while nobody listened go to the next stream that is made.
  ///
  /// Their errors leave out a body of over 4 KiB. Up to 4,096 failing origins are remembered for `recovered`.
  public var events: AsyncStream<EndpointEvent> { loader.pipeline.events.subscribe() }

  /// Sends a bearer token with requests to one origin, unless their endpoint has credentials of its own.
  ///
  /// The origin is `origin`'s, or else ``defaultServerUrl``'s, or else the last token's. With none, loads fail as `invalidRequest`.
  public func addAuthBearer(authToken: String, origin: URL? = nil) {
    loader.token.set(authToken, home: origin.map(ServerURL.init) ?? loader.defaultServer)
  }

  /// Stops sending the bearer token.
  public func removeAuthToken() { loader.token.set(nil, home: nil) }

  /// The request that a load would send, or nil if the endpoint is invalid.
  public func urlRequest<Payload>(forEndpoint endpoint: Endpoint<Payload>, page: Int = 1) -> URLRequest? {
    try? loader.makeRequest(for: endpoint, page: page).makeURLRequest()
  }

  /// The request that a load would hand to the transport, such as for its `curlCommand`.
  public func transportRequest<Payload>(for endpoint: Endpoint<Payload>, page: Int = 1) throws
    -> TransportRequest
  {
    var request = try loader.makeRequest(for: endpoint, page: page)
    loader.pipeline.addOptions(to: &request)
    return request
  }

  /// Loads an endpoint and returns its payload. Cancelling the task cancels the load.
  @discardableResult
  public nonisolated(nonsending) func load<Payload>(_ endpoint: Endpoint<Payload>, page: Int = 1) async throws
    -> Payload
  {
    var request = try loader.makeRequest(for: endpoint, page: page)
    return try await loader.load(endpoint, &request, page: page) { payload, _, _ in payload }
  }

  /// Loads an endpoint and returns its payload with the status, the headers and the timings.
  public nonisolated(nonsending) func response<Payload>(
    _ endpoint: Endpoint<Payload>, page: Int = 1
  ) async throws -> EndpointResponse<Payload> {
    var request = try loader.makeRequest(for: endpoint, page: page)
    return try await loader.load(endpoint, &request, page: page, makeResult: EndpointResponse.init)
  }

  /// Loads an endpoint and calls `completion` exactly once. Leave the endpoint unchanged until then.
  ///
  /// The completion runs on the callback queue. If `synchronous`, it runs on the calling thread instead,
  /// before this returns; any thread or task may do that.
  ///
  /// If a completion waits 2 s for its queue, a warning is logged.
  @discardableResult
  public func load<Payload>(
    _ endpoint: Endpoint<Payload>, page: Int = 1, synchronous: Bool = false,
    completion: @escaping (Result<Payload, any Error>) -> Void
  ) -> LoadHandle {
    let prepared = Result { try loader.makeRequest(for: endpoint, page: page) }
    let load: () async -> Result<Payload, any Error> = { [self] in
      do {
        var request = try prepared.get()
        return .success(try await loader.load(endpoint, &request, page: page) { payload, _, _ in payload })
      } catch {
        return .failure(error)
      }
    }
    guard synchronous else { return LoadHandle(task: callbacks.start(load, completion: completion)) }
    CallbackRunner.wait(for: load, completion: completion)
    return LoadHandle(task: nil)
  }

  /// Opens an endpoint as a stream, and returns once its status and headers are accepted.
  ///
  /// The endpoint's `parse` is not used, and any media type is accepted unless it sets `mimeTypes`.
  public nonisolated(nonsending) func stream<Payload>(_ endpoint: Endpoint<Payload>) async throws
    -> ResponseStream
  {
    try await loader.stream(
      try loader.makeRequest(for: endpoint, page: 1, isStream: true), reporting: endpoint.eventScope,
      decoder: endpoint.extras.coders.decoder
        ?? loader.pipeline.coders.decoder(formatter: endpoint.dateFormatter))
  }

  /// The pages of a listing, loaded as they are asked for.
  public func pages<Payload>(_ endpoint: Endpoint<Payload>) -> PageSequence<Payload> {
    loader.pages(of: endpoint)
  }
}
