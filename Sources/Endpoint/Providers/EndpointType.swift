import EndpointCore

/// A type that gives a request. Implement `request` or `endpoint`, or add providers that build it.
public protocol EndpointType {
  /// `URLRequest`, unless your own property is an `NSURLRequest`.
  associatedtype RequestForm: ProvidedRequest = URLRequest

  /// The request, or nil if it cannot be built.
  var request: RequestForm? { get }
  /// Another name for ``request``.
  var endpoint: RequestForm? { get }
}

/// A type that gives a request for any server. Implement either spelling, or add providers that build it.
public protocol BaseURLEndpointType {
  /// `URLRequest`, unless your own method returns an `NSURLRequest`.
  associatedtype RequestForm: ProvidedRequest = URLRequest
  /// `URL`, unless your own method takes an `NSURL`.
  associatedtype BaseURLForm: ProvidedURL = URL

  /// The request for a server, or nil if it cannot be built.
  func requestWithBaseURL(_ baseURL: BaseURLForm) -> RequestForm?
  /// Another spelling of the same method.
  func requestWithBaseURL(baseURL: BaseURLForm) -> RequestForm?
}

extension EndpointType {
  /// Whatever ``endpoint`` is.
  public var request: RequestForm? { Spelling.forward(Self.self) { endpoint } }
  /// Whatever ``request`` is.
  public var endpoint: RequestForm? { request }
}

extension BaseURLEndpointType {
  /// Whatever the labelled spelling gives.
  public func requestWithBaseURL(_ baseURL: BaseURLForm) -> RequestForm? {
    Spelling.forward(Self.self) { requestWithBaseURL(baseURL: baseURL) }
  }

  /// Whatever the unlabelled spelling gives.
  public func requestWithBaseURL(baseURL: BaseURLForm) -> RequestForm? { requestWithBaseURL(baseURL) }

  /// Takes a `URL` or an `NSURL`, whichever the type itself uses.
  @_disfavoredOverload
  public func requestWithBaseURL(_ baseURL: some ProvidedURL) -> URLRequest? {
    requestWithBaseURL(baseURL: baseURL)
  }

  /// Takes a `URL` or an `NSURL`, whichever the type itself uses.
  @_disfavoredOverload
  public func requestWithBaseURL(baseURL: some ProvidedURL) -> URLRequest? {
    guard let own = BaseURLForm.providing(baseURL.providedURL) else { return nil }
    let request: RequestForm? = requestWithBaseURL(baseURL: own)
    return request?.providedRequest
  }

  /// Gives an `NSURLRequest` where the caller asks for one, whichever the type itself uses.
  @_disfavoredOverload
  public func requestWithBaseURL<Form: ProvidedRequest & AnyObject>(_ baseURL: some ProvidedURL) -> Form? {
    requestWithBaseURL(baseURL: baseURL)
  }

  /// Gives an `NSURLRequest` where the caller asks for one, whichever the type itself uses.
  @_disfavoredOverload
  public func requestWithBaseURL<Form: ProvidedRequest & AnyObject>(baseURL: some ProvidedURL) -> Form? {
    guard let own = BaseURLForm.providing(baseURL.providedURL) else { return nil }
    let request: RequestForm? = requestWithBaseURL(baseURL: own)
    return request.flatMap { Form.providing($0.providedRequest) }
  }
}

/// Each spelling defaults to the other. A type that implements neither gives nil, and no endless recursion.
private enum Spelling {
  @TaskLocal private static var forwarding: [ObjectIdentifier] = []

  static func forward<Value>(_ type: Any.Type, to other: () -> Value?) -> Value? {
    let id = ObjectIdentifier(type)
    // Some depth is allowed, as one case of an enum may build on another's request.
    return forwarding.count { $0 == id } >= 8
      ? nil : $forwarding.withValue(forwarding + [id], operation: other)
  }
}
