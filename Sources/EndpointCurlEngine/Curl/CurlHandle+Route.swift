internal import CCurl
import EndpointCore
import Foundation

/// The options that all requests of a pool share.
extension CurlHandle {
  func apply(_ route: Route, credentials: Credentials) throws(TransportError) {
    try set(CURLOPT_NOSIGNAL, 1)
    try set(EP_OPTION_PROTOCOLS, Int(CURLPROTO_HTTP) | Int(CURLPROTO_HTTPS))
    try set(CURLOPT_PATH_AS_IS, 1)
    try set(CURLOPT_USERAGENT, Defaults.userAgent)
    if CurlLibrary.version.hasQuickExit { try set(EP_OPTION_QUICK_EXIT, 1) }
    try set(CURLOPT_UNIX_SOCKET_PATH, route.unixSocket)
    try applyConnection(of: route)
    try applyProxy(route.proxy, trust: credentials.proxyTrust?.snapshot)
    guard let tls = route.tls else { return }
    try TLSBackend.current.requireSupport(for: tls)
    do {
      try applyTLS(tls, credentials: credentials)
    } catch {
      var failure = TransportError.tls(.unsupportedOption, error.message)
      failure.curlCode = error.curlCode
      throw failure
    }
  }

  private func applyConnection(of route: Route) throws(TransportError) {
    let options = route.connection
    let version =
      route.isCleartextHTTP2
      ? CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE
      : route.maySpeakHTTP2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1
    try set(CURLOPT_HTTP_VERSION, Int(version))
    try set(CURLOPT_FORBID_REUSE, route.reusesConnections || route.isUpgrade ? 0 : 1)
    try set(
      CURLOPT_MAXAGE_CONN, Self.seconds(options.maxIdleTime ?? Defaults.maxIdleTime, atMost: Int(Int32.max)))
    let family =
      options.family == .ipv4
      ? CURL_IPRESOLVE_V4 : options.family == .ipv6 ? CURL_IPRESOLVE_V6 : CURL_IPRESOLVE_WHATEVER
    try set(CURLOPT_IPRESOLVE, Int(family))
    if let interface = options.localInterface {
      // Without its prefix, curl would look a mistyped name up in DNS, on the loop. An address needs none.
      try set(CURLOPT_INTERFACE, IPAddress(interface) == nil ? "if!" + interface : interface)
    }
    let keepAlive = options.keepAlive ?? Defaults.keepAlive
    if keepAlive < Timeouts.never {
      try set(CURLOPT_TCP_KEEPALIVE, 1)
      for option in [CURLOPT_TCP_KEEPIDLE, CURLOPT_TCP_KEEPINTVL] {
        try set(option, Self.seconds(keepAlive, atMost: 32767))
      }
    }
    if route.isUpgrade {
      try set(CURLOPT_CONNECT_ONLY, 1)
      try set(CURLOPT_HTTPPROXYTUNNEL, route.proxy?.speaksHTTP == true ? 1 : 0)
    }
  }

  private func applyProxy(_ proxy: ProxyServer?, trust: TLSFileSnapshot?) throws(TransportError) {
    // Empty strings keep curl from reading the environment.
    try set(CURLOPT_PROXY, proxy?.url ?? "")
    try set(CURLOPT_NOPROXY, "")
    guard let proxy else { return }
    try set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1)
    try set(CURLOPT_PROXYUSERNAME, proxy.username)
    try set(CURLOPT_PROXYPASSWORD, proxy.password)
    guard proxy.origin.isSecure else { return }
    try set(CURLOPT_PROXY_SSLVERSION, Int(CURL_SSLVERSION_TLSv1_2))
    try apply(proxy.trust, snapshot: trust, through: .proxy)
  }

  private func applyTLS(_ tls: TLSOptions, credentials: Credentials) throws(TransportError) {
    try apply(tls.trust ?? .system, snapshot: credentials.trust?.snapshot, through: .server)
    if let identity = credentials.identity?.snapshot {
      try set(CURLOPT_SSLCERT_BLOB, blob: identity.primary)
      try set(CURLOPT_SSLCERTTYPE, identity.secondary == nil ? "P12" : "PEM")
      if let key = identity.secondary { try set(CURLOPT_SSLKEY_BLOB, blob: key) }
      // Never nil, or OpenSSL might ask on the terminal.
      try set(CURLOPT_KEYPASSWD, identity.password)
    }
    func code(_ version: TLSOptions.Version) -> Int {
      Int(version == .v1_3 ? CURL_SSLVERSION_TLSv1_3 : CURL_SSLVERSION_TLSv1_2)
    }
    try set(CURLOPT_SSLVERSION, code(tls.minimumVersion ?? .v1_2) | (tls.maximumVersion.map(code) ?? 0) << 16)
    try set(CURLOPT_PINNEDPUBLICKEY, list: tls.pins?.map { "sha256//" + $0 }, separator: ";")
    try set(CURLOPT_SSL_CIPHER_LIST, list: tls.ciphers, separator: ":")
    try set(CURLOPT_TLS13_CIPHERS, list: tls.tls13Ciphers, separator: ":")
    try set(CURLOPT_SSL_EC_CURVES, list: tls.curves, separator: ":")
    if tls.requiresOCSPStapling == true {
      try set(CURLOPT_SSL_VERIFYSTATUS, 1)
      // A resumed session has no stapled response to check.
      try set(CURLOPT_SSL_SESSIONID_CACHE, 0)
    }
  }

  func set(_ option: CURLoption, blob: Data) throws(TransportError) {
    try check(blob.withUnsafeBytes { ep_set_blob(raw, option, $0.baseAddress, $0.count) }, option)
  }

  private func set(_ option: CURLoption, list: [String]?, separator: String) throws(TransportError) {
    if let list, !list.isEmpty { try set(option, list.joined(separator: separator)) }
  }

  private static func seconds(_ duration: Duration, atMost limit: Int) -> Int {
    Int(min(max(Nanoseconds(clamping: duration).inSeconds.rounded(.up), 1), Double(limit)))
  }
}
