import EndpointCore

/// A controller's default server, parsed once.
final class ServerURL: Sendable {
  /// The default server of the controller that is calling a subclass's `urlRequest`.
  static var current: ServerURL? { SubclassCall.current?.defaultServer }

  let parsed: Result<RequestURL, TransportError>

  init(_ url: URL) {
    parsed = Result { () throws(TransportError) in try RequestURL(url.absoluteString.withHTTPScheme) }
  }

  init(parsed url: RequestURL) { parsed = .success(url) }
}
