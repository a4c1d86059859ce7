import EndpointCore

/// Everything that decides whether two requests may share a connection. Each route has its own pool.
struct Route: Hashable {
  /// Nil for plain HTTP.
  let tls: TLSOptions?
  let connection: ConnectionOptions
  let proxy: ProxyServer?
  let unixSocket: String?
  let policy: AddressPolicy

  /// Curl only connects, with HTTP/1.1 in mind and through a tunnel where there is a proxy.
  let isUpgrade: Bool

  // These follow from the rest. They are stored, as each socket event asks for them.
  let isCleartextHTTP2: Bool
  let maySpeakHTTP2: Bool
  let reusesConnections: Bool
  /// False also for transfers that may pause, as a paused HTTP/2 stream beside an active one would buffer its whole
  /// window. Where only HTTP/1 is spoken, those share a pool with the others, and so their idle connections.
  let multiplexes: Bool

  init(
    tls: TLSOptions?, settings: TransferSettings, proxy: ProxyServer?, isExclusive: Bool = false,
    isUpgrade: Bool = false
  ) {
    self.tls = tls
    connection = settings.connection
    self.proxy = proxy
    unixSocket = settings.unixSocket
    policy = settings.policy

    self.isUpgrade = isUpgrade
    isCleartextHTTP2 = tls == nil && connection.httpVersion == .cleartextHTTP2 && !isUpgrade
    maySpeakHTTP2 = isCleartextHTTP2 || (tls != nil && connection.offersHTTP2 && !isUpgrade)
    reusesConnections =
      connection.allowsReuse && (!isCleartextHTTP2 || CurlLibrary.version.reusesCleartextHTTP2)
    multiplexes = maySpeakHTTP2 && !isExclusive && reusesConnections
  }
}

/// A host to connect to: the server, its stand-in, or the proxy.
struct Destination: Hashable {
  let host: String
  let port: Int
  /// Its addresses, if they are known without DNS.
  let fixedAddresses: [IPAddress]?
  /// False for an address, `localhost` or a unix socket.
  let needsLookup: Bool
  let isLocal: Bool

  init(_ peer: Origin, port: Int, settings: TransferSettings) {
    let isSocket = settings.unixSocket != nil
    host = peer.host
    self.port = port
    fixedAddresses = isSocket ? nil : peer.fixedAddresses(in: settings)
    needsLookup = !isSocket && peer.needsLookup
    isLocal = isSocket || (fixedAddresses?.allSatisfy(\.isLoopback) ?? peer.isLoopback)
  }
}

/// How one origin is reached under one set of settings.
final class RouteChoice {
  let settings: TransferSettings
  let route: Route
  /// One transfer to a connection.
  let isExclusive: Bool
  /// Open streams may be counted apart from the caps.
  let isStream: Bool
  let destination: Destination
  /// The host whose address a `socks5` proxy is told.
  let socksTarget: Destination?
  /// The origin as curl wants it at the start of a URL.
  let urlPrefix: String

  init(
    origin: Origin, settings: TransferSettings, isExclusive: Bool, isStream: Bool = false,
    isUpgrade: Bool = false,
    proxies: ProxyEnvironment
  )
    throws(TransportError)
  {
    self.settings = settings
    self.isExclusive = isExclusive
    self.isStream = isStream
    let proxy = settings.usesEnvironmentProxy ? try proxies.proxy(for: origin) : settings.proxy
    if settings.policy != .any, proxy != nil || settings.unixSocket != nil {
      throw Self.policyConflict(isWithProxy: proxy != nil)
    }
    route = Route(
      tls: origin.isSecure ? settings.tls : nil, settings: settings, proxy: proxy,
      isExclusive: isExclusive, isUpgrade: isUpgrade)
    let connectTarget = settings.connectTo
    let server = Destination(
      connectTarget?.origin ?? origin,
      port: connectTarget.flatMap { $0.hasPort ? $0.origin.port : nil } ?? origin.port,
      settings: settings)
    destination = proxy.map { Destination($0.origin, port: $0.origin.port, settings: settings) } ?? server
    socksTarget = proxy?.scheme == "socks5" ? server : nil
    urlPrefix = origin.description
  }

  static func policyConflict(isWithProxy: Bool) -> TransportError {
    let advice =
      isWithProxy ? "a proxy would bypass it. Set proxy to .direct." : "a unix socket has no address to judge"
    return TransportError(kind: .blocked, message: "an address policy is set, and \(advice)")
  }
}

extension Origin {
  fileprivate var needsLookup: Bool { host != "localhost" && IPAddress(host: host) == nil }

  /// The addresses that stand in for DNS. Not every libcurl keeps `a.localhost` from it (RFC 6761 §6.3).
  fileprivate func fixedAddresses(in settings: TransferSettings) -> [IPAddress]? {
    settings.addresses[host]
      ?? (isLoopback && needsLookup ? ["127.0.0.1", "::1"].compactMap { IPAddress($0) } : nil)
  }
}

extension ConnectionOptions {
  /// Unless it is asked for by name, HTTP/2 needs a libcurl that reports cut and refused streams.
  var offersHTTP2: Bool {
    httpVersion ?? .automatic == .automatic ? CurlLibrary.version.tracesFrames : httpVersion != .http1Only
  }

  var allowsReuse: Bool { [maxIdleTime, maxAge].allSatisfy { $0 ?? Timeouts.never > .zero } }
}
