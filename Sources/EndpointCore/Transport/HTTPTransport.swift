/// Something that turns a request into a response: the engine, a test double, or a decorator around either.
///
/// The contract:
/// - Any status is a response. Only the lack of a usable response throws, as a ``TransportError``.
/// - `send` ends exactly once, and soon after its task is cancelled.
/// - The request says where the body goes. For a download, `send` returns once the file is on disk; for a
///   stream, once the headers are in. The response then carries the file or the stream unseen, so a
///   decorator must return the response it got, changed as it likes, and not a new one.
/// - A transport that knows nothing of this can return the whole body in memory. Downloads and streams
///   are then served from that.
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
