import EndpointCore

/// Gives an endpoint its method. The other providers need it.
public protocol MethodProviderType {
  /// The method, such as `.Get`.
  var method: String { get }
}

/// Gives an endpoint its headers.
public protocol HeaderFieldsProviderType {
  /// The headers.
  var headerFields: [String: String] { get }
}

/// Gives an endpoint query parameters, which go after any in its URL.
public protocol QueryItemsProviderType {
  /// `URLQueryItem` or `NSURLQueryItem`.
  associatedtype QueryItemForm: ProvidedQueryItem = URLQueryItem

  /// The parameters, in order, as text.
  var queryItems: [QueryItemForm] { get }
}

/// Gives a ``BaseURLEndpointType`` a URL reference to resolve against the base.
public protocol RelativeURLStringProviderType {
  /// The reference, already encoded. As in a browser, it replaces the base's last segment.
  var relativeURLString: String { get }
}

/// Gives an ``EndpointType`` its URL.
public protocol URLProviderType {
  /// `URL` or `NSURL`.
  associatedtype URLForm: ProvidedURL = Foundation.URL

  // swift-format-ignore: AlwaysUseLowerCamelCase
  /// The URL.
  var URL: URLForm? { get }
}

extension EndpointType where Self: MethodProviderType & URLProviderType {
  /// The request that the type's providers describe.
  public var request: RequestForm? { (try? providedRequest(base: nil)).flatMap(RequestForm.providing) }
}

// These two say again what the extension above gives. Without them the compiler would infer the form from the next two.
extension EndpointType where Self: MethodProviderType & URLProviderType, RequestForm == URLRequest {
  /// The request that the type's providers describe.
  public var request: URLRequest? { try? providedRequest(base: nil) }

  /// Whatever `request` is.
  public var endpoint: URLRequest? { Self.witnessedRequest(of: self) }

  /// Goes through the protocol, so that a type's own `request` counts.
  private static func witnessedRequest(of provider: some EndpointType) -> URLRequest? {
    provider.request?.providedRequest
  }
}

extension EndpointType where Self: MethodProviderType, RequestForm == URLRequest {
  /// The request as an `NSURLRequest`, where the caller asks for one.
  @_disfavoredOverload
  public var request: NSURLRequest? { Self.asObject(self, isEndpoint: false) }

  /// The request as an `NSURLRequest`, where the caller asks for one.
  @_disfavoredOverload
  public var endpoint: NSURLRequest? { Self.asObject(self, isEndpoint: true) }

  private static func asObject(_ provider: some EndpointType, isEndpoint: Bool) -> NSURLRequest? {
    (isEndpoint ? provider.endpoint : provider.request).flatMap { NSURLRequest.providing($0.providedRequest) }
  }
}

extension BaseURLEndpointType where Self: MethodProviderType {
  /// The request that the type's providers describe.
  public func requestWithBaseURL(_ baseURL: BaseURLForm) -> RequestForm? {
    (try? providedRequest(base: baseURL.providedURL)).flatMap(RequestForm.providing)
  }
}

extension MethodProviderType {
  /// Builds the request from whichever providers the type has.
  func providedRequest(base: URL?) throws -> URLRequest {
    guard let start = base ?? (self as? any URLProviderType)?.URL?.providedURL else {
      throw TransportError.invalidRequest("the URL is nil")
    }
    var url = try RequestURL(start)
    if base != nil, let relative = self as? any RelativeURLStringProviderType {
      url = try url.resolving(relative.relativeURLString)
    }
    url.append(queryItems: (self as? any QueryItemsProviderType)?.plainQueryItems ?? [])
    let headers = try HeaderFields(unambiguous: (self as? any HeaderFieldsProviderType)?.headerFields ?? [:])
    return try TransportRequest(method: RequestMethod(rawValue: method), url: url, headers: headers)
      .makeURLRequest()
  }
}

extension QueryItemsProviderType {
  fileprivate var plainQueryItems: [URLQueryItem] {
    queryItems.map { URLQueryItem(name: $0.name, value: $0.value) }
  }
}

// swift-format-ignore: AlwaysUseLowerCamelCase
extension String {
  /// The method GET.
  public static var Get: String { "GET" }
  /// The method HEAD.
  public static var Head: String { "HEAD" }
  /// The method POST.
  public static var Post: String { "POST" }
  /// The method PUT.
  public static var Put: String { "PUT" }
  /// The method PATCH.
  public static var Patch: String { "PATCH" }
  /// The method DELETE.
  public static var Delete: String { "DELETE" }
  /// The method OPTIONS.
  public static var Options: String { "OPTIONS" }
  /// The method TRACE.
  public static var Trace: String { "TRACE" }
  /// The method CONNECT.
  public static var Connect: String { "CONNECT" }
}
