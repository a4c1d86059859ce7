import EndpointCore

extension WebSocketConnection {
  /// The limits and timers of an open WebSocket. `Timeouts` covers only its opening.
  public struct Settings: Sendable, Equatable {
    /// The most that a received message may have, after inflating. The default is 16 MiB.
    public var maxMessageBytes: Int
    /// Longer messages are sent in fragments of this size. By default each message is one frame.
    public var maxFrameBytes: Int?
    /// Whether permessage-deflate is offered. It is by default.
    ///
    /// Messages of 256 bytes or more are compressed, each by itself.
    public var compresses: Bool
    /// How long the server may be silent before it is pinged. The default is 30 s, and `Timeouts.never` sends no pings.
    ///
    /// A server that is still taking in what we sent is not silent.
    public var pingInterval: Duration
    /// How long it may stay silent after that. The default is 30 s.
    public var pongTimeout: Duration
    /// How long closing waits for a server that neither reads nor answers. The default is 5 s.
    public var closeTimeout: Duration

    /// Chooses settings.
    public init(
      maxMessageBytes: Int = 16 << 20, maxFrameBytes: Int? = nil, compresses: Bool = true,
      pingInterval: Duration = .seconds(30), pongTimeout: Duration = .seconds(30),
      closeTimeout: Duration = .seconds(5)
    ) {
      self.maxMessageBytes = maxMessageBytes
      self.maxFrameBytes = maxFrameBytes
      self.compresses = compresses
      self.pingInterval = pingInterval
      self.pongTimeout = pongTimeout
      self.closeTimeout = closeTimeout
    }

    func validate() throws(TransportError) {
      let checks: KeyValuePairs<String, Bool> = [
        "maxMessageBytes": maxMessageBytes > 0, "maxFrameBytes": maxFrameBytes ?? 1 > 0,
        "pingInterval": pingInterval > .zero, "pongTimeout": pongTimeout > .zero,
        "closeTimeout": closeTimeout > .zero,
      ]
      if let (name, _) = checks.first(where: { !$0.value }) {
        throw .invalidRequest("\(name) must be above zero")
      }
    }
  }
}
