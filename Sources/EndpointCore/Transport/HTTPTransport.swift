/// Something that turns a request into a response: the engine, a test double, or a decorator around either.
///
/// The contract:
/// - Any status is a response. Only the lack of a usable response throws, as a ``TransportError``.
/// - `send` ends exactly once, and soon after its task is cancelled.
/// - ``TransportRequest/destination`` says where the body is going. For a download, `send` returns once the file
///   is on disk; for a stream, once the headers are in. ``TransportResponse/stream`` then has the body.
///
/// A transport of your own may answer any request with a body in memory or with a stream. Loads, streams and
/// downloads are all served from either:
///
/// ```swift
/// struct Canned: HTTPTransport {
///   func send(_ request: TransportRequest) async throws -> TransportResponse {
///     TransportResponse(statusCode: 200, body: Data("[]".utf8))
///   }
/// }
/// ```
///
/// A decorator returns the response that it got, changed as it likes. If it reads a stream, it puts another
/// ``TransportBody`` in its place. A response whose body is gone fails its load, and never passes for empty.
public protocol HTTPTransport: Sendable {
  /// Sends one request.
  func send(_ request: TransportRequest) async throws -> TransportResponse

  /// What decorators above this transport need to know about the engine below it.
  var transportContext: TransportContext { get }
}

extension HTTPTransport {
  /// No options, and no shutdown.
  public var transportContext: TransportContext { TransportContext() }
}
