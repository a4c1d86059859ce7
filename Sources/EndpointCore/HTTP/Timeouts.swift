/// A time limit for each phase of a request. A nil limit is inherited.
///
/// A limit of zero or less has already run out: the request fails at once as `invalidRequest`, naming the
/// phase, and nothing is sent. Only `queue` differs: there it means "do not wait".
///
/// ```swift
/// let longPoll = TransferOptions(timeouts: Timeouts(connect: .seconds(2), firstByte: .seconds(120)))
/// try await EndpointClient(baseURL: "https://jobs.internal").get("next", options: longPoll)
/// ```
public struct Timeouts: Hashable, Sendable {
  /// The limit that a ``TransportError`` ran into.
  public struct Phase: Hashable, Sendable, CustomStringConvertible {
    /// The limit's name.
    public let description: String

    /// See ``Timeouts/queue``.
    public static var queue: Phase { Phase(description: "queue") }
    /// See ``Timeouts/resolve``.
    public static var resolve: Phase { Phase(description: "resolve") }
    /// See ``Timeouts/connect``.
    public static var connect: Phase { Phase(description: "connect") }
    /// See ``Timeouts/tlsHandshake``.
    public static var tlsHandshake: Phase { Phase(description: "tlsHandshake") }
    /// See ``Timeouts/firstByte``.
    public static var firstByte: Phase { Phase(description: "firstByte") }
    /// See ``Timeouts/idle``.
    public static var idle: Phase { Phase(description: "idle") }
    /// See ``Timeouts/total``.
    public static var total: Phase { Phase(description: "total") }
    /// See ``TransferOptions/minimumRate``.
    public static var minimumRate: Phase { Phase(description: "minimumRate") }
  }

  /// No limit. It is a century, and any longer duration means the same.
  public static let never: Duration = .century

  /// Waiting for a free connection. The default is 300 s.
  ///
  /// It also covers the wait for an HTTP/2 stream, and starts again for the descriptor budget.
  public var queue: Duration?
  /// Looking up the host's name. The default is 10 s.
  public var resolve: Duration?
  /// Opening the TCP connection, over all the host's addresses. The default is 10 s.
  ///
  /// If an address drops packets, the host's next one is tried. Each gets an equal share of what is left, from 100
  /// ms up to a third of this limit or 2 s. A request that waits to share a connection which another is opening
  /// runs against this limit, and then `tlsHandshake`.
  public var connect: Duration?
  /// The TLS handshake, with any proxy's tunnel before it. The default is 10 s.
  public var tlsHandshake: Duration?
  /// From the end of the request to the start of the response. The default is 60 s.
  ///
  /// A request counts as sent once the kernel has taken its last byte. A subclass's `URLRequest` with its own
  /// `timeoutInterval` sets this and `idle`.
  public var firstByte: Duration?
  /// Silence while a body is sent or received. Waiting for a slow reader does not count. The default is 60 s.
  ///
  /// When both bodies flow at once, each has its own clock, so heartbeats in one do not hide a stall of the other.
  /// The upload's stops while your source has nothing to send. The response's starts with its body's first byte, or
  /// with the upload's end. While neither runs, this bounds the wait for your source. A slow reader stops both.
  public var idle: Duration?
  /// The whole load, with its queueing, redirects and retries.
  ///
  /// The default is 300 s, or none if either body is a file or a stream.
  public var total: Duration?

  /// Sets some limits and inherits the rest.
  ///
  /// - Parameters:
  ///   - queue: Waiting for a free connection. By default 300 s.
  ///   - resolve: Looking up the host's name. By default 10 s.
  ///   - connect: Opening the TCP connection. By default 10 s.
  ///   - tlsHandshake: The TLS handshake. By default 10 s.
  ///   - firstByte: From the end of the request to the start of the response. By default 60 s.
  ///   - idle: Silence while a body is sent or received. By default 60 s.
  ///   - total: The whole load. By default 300 s, and no limit for a download, a stream or a streamed upload.
  public init(
    queue: Duration? = nil, resolve: Duration? = nil, connect: Duration? = nil, tlsHandshake: Duration? = nil,
    firstByte: Duration? = nil, idle: Duration? = nil, total: Duration? = nil
  ) {
    self.queue = queue
    self.resolve = resolve
    self.connect = connect
    self.tlsHandshake = tlsHandshake
    self.firstByte = firstByte
    self.idle = idle
    self.total = total
  }

  package func merged(over base: Timeouts) -> Timeouts {
    Timeouts(
      queue: queue ?? base.queue, resolve: resolve ?? base.resolve, connect: connect ?? base.connect,
      tlsHandshake: tlsHandshake ?? base.tlsHandshake, firstByte: firstByte ?? base.firstByte,
      idle: idle ?? base.idle, total: total ?? base.total)
  }
}

extension Duration {
  /// No limit, as in `Timeouts(idle: .never)`.
  public static var never: Duration { Timeouts.never }
}

/// The slowest that a body may move.
public struct MinimumRate: Hashable, Sendable {
  /// The lowest average rate.
  public var bytesPerSecond: Int
  /// The span that each average is taken over.
  public var window: Duration

  /// Fails a transfer that averages less than `bytesPerSecond` over any one `window`.
  public init(bytesPerSecond: Int, over window: Duration = .seconds(10)) {
    self.bytesPerSecond = bytesPerSecond
    self.window = window
  }
}
