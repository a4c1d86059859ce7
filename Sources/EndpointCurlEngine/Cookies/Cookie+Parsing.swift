internal import CCurl
import EndpointCore
import Foundation

extension JarCookie {
  /// Reads a `Set-Cookie` line (RFC 6265 §5.2). Nil if it is malformed, or if the site may not set it.
  init?(setCookie line: String, from site: CookieSite) {
    let parts = Array(line.utf8).split(omittingEmptySubsequences: false) { $0 == ";" }.map { part in
      part.split(maxSplits: 1, omittingEmptySubsequences: false) { $0 == "=" }.map {
        String(bytes: $0.trimmingBlanks)
      }
    }
    guard let pair = parts.first, pair.count == 2 else { return nil }
    // Some servers put quotes around an attribute's value.
    let attributes = Dictionary(
      parts.dropFirst().map { ($0[0].lowercased(), $0.count > 1 ? $0[1].unquoted : "") }
    ) { $1 }
    let domain = attributes["domain"].flatMap {
      $0.isEmpty ? nil : String($0.lowercased().trimmingPrefix("."))
    }
    let folder = site.path.utf8.lastIndex { $0 == "/" }.map { String(site.path[..<$0]) } ?? ""
    self.init(
      name: pair[0], value: pair[1], domain: domain ?? site.host,
      includesSubdomains: domain != nil && IPAddress(host: site.host) == nil,
      path: attributes["path"].flatMap { $0.hasPrefix("/") ? $0 : nil } ?? (folder.isEmpty ? "/" : folder),
      isSecure: attributes["secure"] != nil, expires: Self.expiry(in: attributes))
    guard site.isSecure || !isSecure, site.maySetCookies(for: self.domain), (try? checked()) != nil else {
      return nil
    }
  }

  private static func expiry(in attributes: [String: String]) -> Date? {
    if let age = attributes["max-age"].flatMap({ Double($0) }), age.isFinite {
      return min(Date(timeIntervalSinceNow: age), .distantFuture)
    }
    // libcurl knows the many spellings that cookies' dates have.
    guard let seconds = attributes["expires"].map({ curl_getdate($0, nil) }), seconds != -1 else {
      return nil
    }
    return Date(timeIntervalSince1970: Double(seconds))
  }
}
