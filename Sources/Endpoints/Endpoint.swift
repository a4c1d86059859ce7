import EndpointCore

/// Describes one request, and how to read its response.
public protocol Endpoint {
  /// What the response's body becomes. The default ignores the body.
  associatedtype ResponseType = Void

  /// The start of the URL. Its query is kept.
  var baseURL: URL { get }
  /// The path after the base's, as text. Slashes separate its segments, and the rest is escaped.
  var path: String { get }
  /// The method.
  var method: HTTPMethod { get }
  /// Query parameters, in order. The default is none.
  var queryItems: [URLQueryItem] { get }
  /// Headers, with the body's `Content-Type` if there is a body. The default is none.
  var headers: [String: String] { get }
  /// Timeouts, TLS and other options, merged over the transport's.
  var options: TransferOptions { get }
  /// A file, a sequence or a multipart form to send, in place of ``pack()``. The default is none.
  var uploadBody: RequestBody? { get }

  /// The request's body. The default is none.
  func pack() throws -> Data?
  /// Reads the body of a 2xx response. The default decodes JSON.
  func unpack(data: Data) throws -> ResponseType
  /// The request that is sent, with ``options`` and ``uploadBody``. The default builds it from the properties.
  func asURLRequest() -> Result<URLRequest, CommunicatorError>
}

extension Endpoint {
  /// None.
  public var queryItems: [URLQueryItem] { [] }
  /// None.
  public var headers: [String: String] { [:] }
  /// The transport's.
  public var options: TransferOptions { TransferOptions() }
  /// None.
  public var uploadBody: RequestBody? { nil }

  /// No body.
  public func pack() throws -> Data? { nil }

  /// Ignores the body for `Void`, returns it for `Data`, and decodes JSON for any other `Decodable`.
  ///
  /// This has no constraint, so that a constrained extension of yours is preferred to it.
  public func unpack(data: Data) throws -> ResponseType {
    let value: Any? =
      switch ResponseType.self {
      case is Void.Type: ()
      case is Data.Type: data
      case let type as any Decodable.Type:
        try JSONCoding.decode(type, from: data)
      default: nil
      }
    guard let value, let response = value as? ResponseType else {
      throw TransportError(
        kind: .invalidRequest, message: "\(ResponseType.self) is not Decodable: implement unpack(data:)")
    }
    return response
  }

  /// Builds the request from the properties and ``pack()``.
  public func asURLRequest() -> Result<URLRequest, CommunicatorError> {
    asURLRequest(under: baseURL.absoluteString)
  }

  func asURLRequest(under base: String) -> Result<URLRequest, CommunicatorError> {
    guard var url = try? RequestURL(base), (try? url.append(path: path)) != nil else {
      return .failure(.invalidURL)
    }
    url.append(queryItems: queryItems)
    var request = TransportRequest(method: method, url: url, options: options)
    do {
      request.body = try pack().map { .data($0) }
    } catch {
      return .failure(.packingError(underlyingError: error))
    }
    do {
      request.headers = try HeaderFields(unambiguous: headers)
      return .success(try request.makeURLRequest())
    } catch {
      return .failure(.networkError(underlyingError: error.located(at: request)))
    }
  }

  func makeRequest(in transport: TransportContext, isUpgrade: Bool = false) throws -> TransportRequest {
    var result = asURLRequest()
    // The default refuses ws and wss, as no other request can use them.
    if isUpgrade, case .failure(.invalidURL) = result,
      baseURL.absoluteString.withHTTPScheme != baseURL.absoluteString
    {
      result = asURLRequest(under: baseURL.absoluteString.withHTTPScheme)
    }
    if isUpgrade, case .success(var request) = result, let url = request.url {
      request.url = URL(string: url.absoluteString.withHTTPScheme)
      result = .success(request)
    }
    let described = result.mapError { error -> CommunicatorError in
      guard case .networkError(let cause as TransportError) = error else { return error }
      return .networkError(underlyingError: cause.redacted(by: options, in: transport))
    }
    var request = try TransportRequest(try described.get())
    request.options = request.options.merged(over: options)
    guard let upload = uploadBody else { return request }
    guard request.body == nil else {
      throw TransportError.invalidRequest("a request has one body, but pack() and uploadBody both give one")
    }
    return TransportRequest(
      method: request.method, url: request.url, headers: request.headers, body: upload,
      options: request.options)
  }
}
