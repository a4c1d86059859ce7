/// How connections are made and kept. A nil field is inherited.
public struct ConnectionOptions: Hashable, Sendable {
  /// Which HTTP versions to speak.
  public struct VersionChoice: Hashable, Sendable {
    let name: String

    /// HTTP/2 where TLS negotiates it and libcurl is 8.3 or later, otherwise HTTP/1.1.
    ///
    /// An older libcurl does not report an HTTP/2 stream that the server has cut off or refused.
    public static let automatic: VersionChoice = VersionChoice(name: "automatic")
    /// HTTP/2 where TLS negotiates it, on any libcurl.
    ///
    /// Before libcurl 8.3, only a `Content-Length` then shows that a body is whole, so a download without one needs
    /// `verify`. A POST or PATCH there waits for a connection of its own.
    public static let http2: VersionChoice = VersionChoice(name: "http2")
    /// HTTP/1.1 only.
    public static let http1Only: VersionChoice = VersionChoice(name: "http1Only")
    /// HTTP/2 from the first byte on `http://` URLs (h2c), and as ``http2`` on `https://` ones.
    public static let cleartextHTTP2: VersionChoice = VersionChoice(name: "cleartextHTTP2")
  }

  /// Which IP addresses of a host to use.
  public struct Family: Hashable, Sendable {
    let name: String

    /// Both, whichever connects first.
    public static let any: Family = Family(name: "any")
    /// IPv4 only.
    public static let ipv4: Family = Family(name: "ipv4")
    /// IPv6 only.
    public static let ipv6: Family = Family(name: "ipv6")
  }

  /// Which HTTP versions to speak. The default is ``VersionChoice/automatic``.
  public var httpVersion: VersionChoice?
  /// A `host` or `host:port` to connect to instead. TLS and `Host` still use the URL's name.
  ///
  /// It does not follow a redirect to another origin. An empty string overrides an inherited one.
  public var connectTo: String?
  /// IP addresses to use for host names, in place of DNS.
  ///
  /// Without them, an answer from DNS is kept for 60 s.
  public var addresses: [String: [String]]?
  /// Which IP family to use. The default is ``Family/any``.
  public var family: Family?
  /// The interface name or local IP address to send from.
  public var localInterface: String?
  /// The silence before, and between, TCP keep-alive probes, rounded up to seconds.
  ///
  /// The default is 30 s. ``Timeouts/never`` turns them off.
  public var keepAlive: Duration?
  /// How long an unused connection stays usable, rounded up to seconds.
  ///
  /// The default is 60 s. Zero gives each request a new connection.
  public var maxIdleTime: Duration?
  /// The age after which a connection takes no new request. The default is no limit.
  public var maxAge: Duration?
  /// Whether a POST or PATCH shares an HTTP/2 connection, where it would open another or, before libcurl 8.3, wait for one.
  ///
  /// The default is false. A server that closes a shared connection turns away the requests that it has not
  /// begun, and libcurl cannot always prove which those were, so they fail with an unknown outcome. Sharing
  /// saves connections and handshakes.
  ///
  /// From libcurl 8.3, which proves a refusal, they share without this option in two cases. One is that the host
  /// has `maxConnectionsPerHost` connections, or the transport has none to spare. The other is that such
  /// connections have reached half of `maxConnections` (but at least one host's cap), or a quarter of the limit on
  /// open files.
  public var multiplexesAllMethods: Bool?

  /// Sets some options and inherits the rest.
  public init(
    httpVersion: VersionChoice? = nil, connectTo: String? = nil, addresses: [String: [String]]? = nil,
    family: Family? = nil, localInterface: String? = nil, keepAlive: Duration? = nil,
    maxIdleTime: Duration? = nil, maxAge: Duration? = nil, multiplexesAllMethods: Bool? = nil
  ) {
    self.httpVersion = httpVersion
    self.connectTo = connectTo
    self.addresses = addresses
    self.family = family
    self.localInterface = localInterface
    self.keepAlive = keepAlive
    self.maxIdleTime = maxIdleTime
    self.maxAge = maxAge
    self.multiplexesAllMethods = multiplexesAllMethods
  }

  func merged(over base: ConnectionOptions) -> ConnectionOptions {
    ConnectionOptions(
      httpVersion: httpVersion ?? base.httpVersion, connectTo: connectTo ?? base.connectTo,
      addresses: addresses ?? base.addresses, family: family ?? base.family,
      localInterface: localInterface ?? base.localInterface, keepAlive: keepAlive ?? base.keepAlive,
      maxIdleTime: maxIdleTime ?? base.maxIdleTime, maxAge: maxAge ?? base.maxAge,
      multiplexesAllMethods: multiplexesAllMethods ?? base.multiplexesAllMethods)
  }
}
