import EndpointCore

/// Where a request goes, as cookies see it. A `Host` header of its own names the host.
struct CookieSite {
  let host: String
  let path: String
  /// Loopback counts as secure, as it does in browsers.
  let isSecure: Bool
  /// The host, and each domain above it.
  let domains: [String]

  init(_ request: TransportRequest) {
    let named = request.headers["Host"].flatMap { try? RequestURL("http://" + $0.trimmingPasteMarks) }
    let host = (named ?? request.url).origin.host
    self.host = host
    path = request.url.path
    isSecure = request.origin.isSecure || (request.origin.isLoopback && named?.origin.isLoopback != false)
    let parents = host.indices.filter { host[$0] == "." }.map { String(host[$0...].dropFirst()) }
    domains = [host] + (IPAddress(host: host) == nil ? parents : [])
  }

  /// The cookie's domain must be one of `domains`.
  func receives(_ cookie: JarCookie) -> Bool {
    (cookie.includesSubdomains || cookie.domain == host) && (isSecure || !cookie.isSecure)
      && !cookie.hasExpired
      && (path + "/").utf8.starts(with: (cookie.path.hasSuffix("/") ? cookie.path : cookie.path + "/").utf8)
  }

  /// A cookie for a suffix such as `co.uk` would reach other people's hosts.
  func maySetCookies(for domain: String) -> Bool {
    guard domain != host else { return true }
    guard domains.contains(domain) else { return false }
    guard let suffixes = LibPSL.loaded, let list = suffixes.builtInList() else {
      return domain.dropLast().contains(".")
    }
    return suffixes.acceptsCookieDomain(list, host, domain) != 0
  }
}
