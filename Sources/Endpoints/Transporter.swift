import EndpointCore

/// Sends a `URLRequest`. `CurlTransport` and `URLSession` conform, and a class of yours can wrap either.
///
/// When an endpoint has options, the request's URL has the private scheme `endpoint-http` or `endpoint-https`,
/// and its `mainDocumentURL` refers to the options. Pass both on. `CurlTransport` then restores the scheme and
/// applies them, and anything that cannot fails before sending.
public protocol Transporter {
  /// Sends the request and calls `completionHandler` once, on any thread.
  func send(
    _ request: URLRequest,
    completionHandler: @escaping (Result<TransportationResult, CommunicatorError>) -> Void
  ) -> Request
}

extension CurlTransport: Transporter {}

extension Transporter where Self: HTTPTransport {
  /// Lets any transport or decorator of yours be a transporter, by declaring the conformance.
  @discardableResult
  public func send(
    _ request: URLRequest,
    completionHandler: @escaping (Result<TransportationResult, CommunicatorError>) -> Void
  ) -> Request {
    let completion = Handoff(completionHandler)
    let transport: any HTTPTransport = self
    let task = Task(executorPreference: WorkerExecutor.background) {
      do {
        let (unwrapped, parcel) = try Parcel.unwrap(request)
        let response = try await transport.send(unwrapped)
        parcel?.noteResponse(response)
        completion.value(
          .success(
            TransportationResult(response, url: (response.redirectedURL ?? unwrapped.url).foundationURL)))
      } catch {
        completion.value(.failure(CommunicatorError(error)))
      }
    }
    return Request(cancel: task.cancel)
  }
}

extension URLSession: Transporter {
  /// Sends the request with a data task. An endpoint that has options fails, as `URLSession` cannot apply them.
  @discardableResult
  public func send(
    _ request: URLRequest,
    completionHandler: @escaping (Result<TransportationResult, CommunicatorError>) -> Void
  ) -> Request {
    guard !Parcel.isSealed(request) else {
      completionHandler(.failure(.networkError(underlyingError: Parcel.undeliverable.sent(false))))
      return Request {}
    }
    let completion = Handoff(completionHandler)
    let task = dataTask(with: request) { data, response, error in
      if let error { return completion.value(.failure(.networkError(underlyingError: error))) }
      guard let response = response as? HTTPURLResponse else {
        return completion.value(.failure(.unsupportedResponse))
      }
      completion.value(.success(TransportationResult(response: response, data: data ?? Data())))
    }
    task.resume()
    return Request(cancel: task.cancel)
  }
}
