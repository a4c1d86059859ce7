/// A transport that wraps another. Conforming passes the base's options and shutdown up the stack.
public protocol TransportDecorator: HTTPTransport {
  /// The transport that requests are passed to.
  var base: any HTTPTransport { get }
}

extension TransportDecorator {
  /// The base's context.
  public var transportContext: TransportContext { base.transportContext }
}
