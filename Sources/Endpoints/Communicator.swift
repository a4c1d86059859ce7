import EndpointCore

/// Sends endpoints. It may be used from any thread or task, and its errors are ``CommunicatorError``.
public final class Communicator: Sendable {
  let pipeline: Pipeline
  private let callbacks: CallbackRunner

  /// Makes a communicator over a `CurlTransport`, a decorator around one, or a test double.
  public init(
    transport: any HTTPTransport = CurlTransport.shared, callbackQueue: DispatchQueue = .main,
    log: LogEntryHandler? = nil
  ) {
    pipeline = Pipeline(transport: transport, log: log) { _, response, _ in
      let code = response.statusCode
      return CommunicatorError.unacceptableStatusCode(
        code < 500 ? .clientError(code: code, data: response.body) : .serverError(code: code))
    }
    callbacks = CallbackRunner(queue: callbackQueue, log: pipeline.log)
    pipeline.events.setSender(self)
  }

  /// Makes a communicator over a transporter, whose `send` is called by one thread at a time.
  public convenience init(
    transporter: any Transporter, callbackQueue: DispatchQueue = .main, log: LogEntryHandler? = nil
  ) {
    self.init(
      transport: transporter as? any HTTPTransport
        ?? Stages(above: TransporterAdapter(transporter)).transport,
      callbackQueue: callbackQueue, log: log)
  }

  /// A new stream of this communicator's events. It keeps the newest 256 that have not been read.
  public var events: AsyncStream<EndpointEvent> { pipeline.events.subscribe() }

  /// Sends an endpoint and returns its unpacked response. Cancelling the task cancels the request.
  @discardableResult
  public nonisolated(nonsending) func performRequest<Target: Endpoint>(
    to endpoint: Target
  ) async throws -> CommunicatorResponse<Target.ResponseType> {
    try await perform(Result { try endpoint.makeRequest(in: pipeline.context) }, for: endpoint).get()
  }

  /// Sends an endpoint, and calls `completionHandler` exactly once, on the callback queue.
  @discardableResult
  public func performRequest<Target: Endpoint>(
    to endpoint: Target,
    completionHandler:
      @escaping (Result<CommunicatorResponse<Target.ResponseType>, CommunicatorError>) -> Void
  ) -> Request {
    let request = Result { try endpoint.makeRequest(in: pipeline.context) }
    let task = callbacks.start({ await self.perform(request, for: endpoint) }, completion: completionHandler)
    return Request(cancel: task.cancel)
  }

  private nonisolated(nonsending) func perform<Target: Endpoint>(
    _ prepared: Result<TransportRequest, any Error>, for endpoint: Target
  ) async -> Result<CommunicatorResponse<Target.ResponseType>, CommunicatorError> {
    do {
      var request = try prepared.get()
      return .success(
        try await pipeline.load(&request, reporting: .all) { response, _ in
          CommunicatorResponse(
            body: try response.headers.providingCharset { try endpoint.unpackOrFail(response.body) },
            code: response.statusCode, headers: response.headers)
        })
    } catch {
      return .failure(CommunicatorError(error))
    }
  }
}

extension Endpoint {
  func unpackOrFail(_ data: Data) throws -> ResponseType {
    do {
      return try unpack(data: data)
    } catch {
      throw CommunicatorError.unpackingError(underlyingError: error)
    }
  }
}
