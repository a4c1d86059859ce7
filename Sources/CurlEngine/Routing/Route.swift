import EndpointCore

/// Everything that decides whether two requests may share a connection. Each route has its own pool.
struct Route: Hashable {
  /// Nil for plain HTTP.
  let tls: TLSOptions?
  let connection: ConnectionOptions
  let proxy: ProxyServer?
  let unixSocket: String?
  let policy: AddressPolicy
  let keepsCookies: Bool
  /// One transfer to a connection. A paused HTTP/2 stream beside an active one would buffer its whole window.
  let isExclusive: Bool

  var isCleartextHTTP2: Bool { tls == nil && connection.httpVersion == .cleartextHTTP2 }
  var maySpeakHTTP2: Bool { isCleartextHTTP2 || (tls != nil && connection.httpVersion != .http1Only) }
  var multiplexes: Bool { maySpeakHTTP2 && !isExclusive && reusesConnections }

  var reusesConnections: Bool {
    connection.allowsReuse && (!isCleartextHTTP2 || CurlLibrary.version.reusesCleartextHTTP2)
  }
}

/// A host to connect to: the server, its stand-in, or the proxy.
struct Destination: Hashable {
  let host: String
  let port: Int
  /// False for an address, `localhost` or a unix socket.
  let needsLookup: Bool
  let isLocal: Bool
}

/// How one origin is reached under one set of settings.
final class RouteChoice {
  let settings: TransferSettings
  let route: Route
  let destination: Destination
  /// The destination's addresses, if the options give them.
  let fixedAddresses: [IPAddress]?
  /// The host whose address a `socks5` proxy is told.
  let socksTarget: Destination?
  /// The origin as curl wants it at the start of a URL.
  let urlPrefix: String
  var pool: ConnectionPool?

  init(origin: Origin, settings: TransferSettings, isExclusive: Bool, proxies: ProxyEnvironment)
    throws(TransportError)
  {
    self.settings = settings
    let proxy = settings.usesEnvironmentProxy ? try proxies.proxy(for: origin) : settings.proxy
    if settings.policy != .any, proxy != nil || settings.unixSocket != nil {
      let advice =
        proxy != nil
        ? "a proxy would bypass it. Set proxy to .direct." : "a unix socket has no address to judge"
      throw TransportError(kind: .blocked, message: "an address policy is set, and \(advice)")
    }
    route = Route(
      tls: origin.isSecure ? settings.tls : nil, connection: settings.connection, proxy: proxy,
      unixSocket: settings.unixSocket, policy: settings.policy, keepsCookies: settings.keepsCookies,
      isExclusive: isExclusive)
    let peer = proxy?.origin ?? settings.connectTo?.origin ?? origin
    let keepsPort = proxy == nil && settings.connectTo?.hasPort != true
    let isSocket = settings.unixSocket != nil
    fixedAddresses = isSocket ? nil : settings.addresses[peer.host]
    destination = Destination(
      host: peer.host, port: keepsPort ? origin.port : peer.port,
      needsLookup: !isSocket && peer.needsLookup,
      isLocal: isSocket || (fixedAddresses?.allSatisfy(\.isLoopback) ?? peer.isLoopback))
    let server = settings.connectTo?.origin ?? origin
    socksTarget =
      proxy?.scheme == "socks5"
      ? Destination(
        host: server.host, port: settings.connectTo?.hasPort == true ? server.port : origin.port,
        needsLookup: server.needsLookup, isLocal: server.isLoopback) : nil
    urlPrefix = origin.description
  }
}

extension Origin {
  fileprivate var needsLookup: Bool { !isLoopback && IPAddress(host: host) == nil }
}

extension ConnectionOptions {
  var allowsReuse: Bool { [maxIdleTime, maxAge].allSatisfy { $0 ?? Timeouts.never > .zero } }
}
