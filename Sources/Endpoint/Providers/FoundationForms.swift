import EndpointCore

/// `URL` or `NSURL`. Linux does not bridge the two, and the providers take either.
public protocol ProvidedURL {
  /// The URL as a value.
  var providedURL: URL { get }
  /// Converts from a value.
  static func providing(_ url: URL) -> Self?
}

/// `URLRequest` or `NSURLRequest`.
public protocol ProvidedRequest {
  /// The URL.
  var url: URL? { get }
  /// The method.
  var httpMethod: String? { get }
  /// The headers.
  var allHTTPHeaderFields: [String: String]? { get }
  /// The request as a value.
  var providedRequest: URLRequest { get }
  /// Converts from a value.
  static func providing(_ request: URLRequest) -> Self?
}

/// `URLQueryItem` or `NSURLQueryItem`.
public protocol ProvidedQueryItem {
  /// The parameter's name, as text.
  var name: String { get }
  /// The parameter's value, as text.
  var value: String? { get }
}

extension URL: ProvidedURL {
  /// Itself.
  public var providedURL: URL { self }
  /// The same URL.
  public static func providing(_ url: URL) -> URL? { url }
}

extension NSURL: ProvidedURL {
  /// The URL as a value.
  public var providedURL: URL { self as URL }
  /// The URL as an object.
  public static func providing(_ url: URL) -> Self? { (url as NSURL) as? Self }
}

extension URLRequest: ProvidedRequest {
  /// Itself.
  public var providedRequest: URLRequest { self }
  /// The same request.
  public static func providing(_ request: URLRequest) -> URLRequest? { request }
}

extension NSURLRequest: ProvidedRequest {
  /// The request as a value.
  public var providedRequest: URLRequest { self as URLRequest }
  /// The request as an object.
  public static func providing(_ request: URLRequest) -> Self? { (request as NSURLRequest) as? Self }
}

extension URLQueryItem: ProvidedQueryItem {}
extension NSURLQueryItem: ProvidedQueryItem {}
