import EndpointCore

/// Where a request goes, as cookies see it. A `Host` header of its own names the host.
struct CookieSite {
  private typealias DomainCheck =
    @convention(c) (_ list: UnsafeRawPointer, _ host: UnsafePointer<CChar>, _ domain: UnsafePointer<CChar>) ->
    Int32

  /// libpsl's list of public suffixes, where libcurl has loaded that library.
  private static let publicSuffixes: (list: @convention(c) () -> UnsafeRawPointer?, check: DomainCheck)? =
    try? (
      LoadedLibraries.function("psl_builtin"), LoadedLibraries.function("psl_is_cookie_domain_acceptable")
    )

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
    guard let suffixes = Self.publicSuffixes, let list = suffixes.list() else {
      return domain.dropLast().contains(".")
    }
    return suffixes.check(list, host, domain) != 0
  }
}
