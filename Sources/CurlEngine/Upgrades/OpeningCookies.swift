import EndpointCore
import Foundation

/// The jar's part in an opening request, which libcurl never sees (RFC 6265 §5.3, §5.4).
extension CookieJar {
  /// The cookies to send, as `name=value`, with the longest paths first.
  func pairs(for url: RequestURL) -> [String] {
    cookies.filter { $0.isSent(to: url) }.sorted { $0.path.utf8.count > $1.path.utf8.count }.map {
      "\($0.name)=\($0.value)"
    }
  }

  /// Only libcurl can tell a public suffix. So a cookie for a whole domain is kept for its host alone, unless it
  /// replaces one that the jar has already accepted.
  func take(setCookie line: String, from url: RequestURL) {
    let parts = Array(line.utf8).split(omittingEmptySubsequences: false) { $0 == ";" }.map { part in
      part.split(maxSplits: 1, omittingEmptySubsequences: false) { $0 == "=" }.map {
        String(bytes: $0.trimmingBlanks)
      }
    }
    guard let pair = parts.first, pair.count == 2 else { return }
    let attributes = Dictionary(parts.dropFirst().map { ($0[0].lowercased(), $0.count > 1 ? $0[1] : "") }) {
      $1
    }
    let folder = url.path.utf8.lastIndex { $0 == "/" }.map { String(url.path[..<$0]) } ?? ""
    var cookie = CurlTransport.Cookie(
      name: pair[0], value: pair[1], domain: url.origin.host,
      path: attributes["path"].flatMap { $0.hasPrefix("/") ? $0 : nil } ?? (folder.isEmpty ? "/" : folder),
      isSecure: attributes["secure"] != nil,
      expires: attributes["max-age"].flatMap { Int64($0) }.map { Date(timeIntervalSinceNow: Double($0)) }
        ?? attributes["expires"].flatMap { HTTPDate.parse($0) })
    let known = cookies.filter { $0.name == cookie.name }
    guard
      url.origin.isTrustedWithCookies
        || !(cookie.isSecure || known.contains { $0.isSecure && $0.covers(url.origin.host) })
    else { return }
    if let domain = attributes["domain"].map({ String($0.lowercased().trimmingPrefix(".")) }), !domain.isEmpty
    {
      var wide = cookie
      (wide.domain, wide.includesSubdomains) = (domain, true)
      guard wide.covers(url.origin.host) else { return }
      if known.contains(where: { $0.includesSubdomains && $0.domain == domain }) { cookie = wide }
    }
    // A cookie that breaks a rule is dropped, as libcurl drops it.
    try? set(try cookie.checked())
  }
}

extension CurlTransport.Cookie {
  fileprivate func covers(_ host: String) -> Bool {
    host.equalsIgnoringCase(domain)
      || (includesSubdomains && IPAddress(host) == nil && host.hasSuffix("." + domain.lowercased()))
  }

  fileprivate func isSent(to url: RequestURL) -> Bool {
    let folder = path.hasSuffix("/") ? path : path + "/"
    return covers(url.origin.host) && (!isSecure || url.origin.isTrustedWithCookies)
      && (url.path + "/").utf8.starts(with: folder.utf8)
  }
}

extension Origin {
  /// libcurl counts these hosts as secure too.
  fileprivate var isTrustedWithCookies: Bool { isSecure || ["localhost", "127.0.0.1", "::1"].contains(host) }
}
