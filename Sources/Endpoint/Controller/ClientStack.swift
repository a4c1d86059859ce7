import EndpointCore
import EndpointTransport

/// The transports under a client, in the right order.
struct ClientStack {
  private(set) var top: any HTTPTransport
  /// Set if it was made for this client alone.
  private(set) var own: CurlTransport?
  /// The client's options, unless its own transport has them.
  private(set) var options: TransferOptions = TransferOptions()

  init(_ transport: any HTTPTransport) { top = transport }

  init(
    above given: (any HTTPTransport)?, options: TransferOptions?, credentials: EndpointCredentials?,
    retry: RetryPolicy?, for origin: Origin
  ) {
    if let given {
      self.options = options ?? TransferOptions()
      top = given
    } else if options != nil || credentials != nil || retry != nil {
      let transport = CurlTransport(options: options ?? TransferOptions())
      (top, own) = (transport, transport)
    } else {
      top = CurlTransport.shared
    }
    if let source = credentials?.source {
      top = top.authorizing(origin, source: source, options: self.options)
    }
    if let retry { top = top.retrying(retry) }
  }
}
