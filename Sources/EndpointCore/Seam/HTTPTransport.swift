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

/// A transport that wraps another. Conforming passes the base's options and shutdown up the stack.
public protocol TransportDecorator: HTTPTransport {
  /// The transport that requests are passed to.
  var base: any HTTPTransport { get }
}

extension TransportDecorator {
  /// The base's context.
  public var transportContext: TransportContext { base.transportContext }
}

/// What the transport at the bottom of a stack tells those above it.
public struct TransportContext: Sendable {
  /// The options that a request's own are merged over.
  public let options: TransferOptions
  /// Fires when the transport starts to shut down.
  public let shutdown: ShutdownSignal?
  package var log: LogEntryHandler?

  /// Describes a transport.
  public init(options: TransferOptions = TransferOptions(), shutdown: ShutdownSignal? = nil) {
    self.options = options
    self.shutdown = shutdown
  }
}
