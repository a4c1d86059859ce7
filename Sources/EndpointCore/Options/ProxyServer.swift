import Foundation

/// A proxy's address and credentials.
package struct ProxyServer: Hashable, Sendable {
  package let scheme: String
  package let origin: Origin
  package var username: String?
  package var password: String?
  package var trust: TLSOptions.Trust = .system

  /// A missing scheme means http, as in the environment variables.
  ///
  /// People leave a password unescaped, so all that stands before the last `@` counts as credentials.
  package init(_ pasted: String) throws(TransportError) {
    var rest = pasted.trimmingPasteMarks.utf8[...]
    let name = rest.prefix { $0.isLetter || $0.isDigit }
    let hasScheme = rest.dropFirst(name.count).starts(with: "://".utf8)
    scheme = hasScheme ? String(bytes: name).lowercased() : "http"
    guard ["http", "https", "socks5", "socks5h"].contains(scheme) else {
      throw .invalidRequest("the proxy's scheme must be http, https, socks5 or socks5h")
    }
    if hasScheme { rest = rest.dropFirst(name.count + 3) }
    if let separator = rest.lastIndex(of: UInt8(ascii: "@")) {
      let credentials = rest[..<separator].split(
        separator: UInt8(ascii: ":"), maxSplits: 1, omittingEmptySubsequences: false
      )
      .map { String(bytes: PercentEncoding.decode(String(bytes: $0))) }
      username = credentials.first
      password = credentials.dropFirst().first
      rest = rest[separator...].dropFirst()
    }
    var authority = String(bytes: rest.prefix { $0 != "/" })
    let hasPort = authority.reversed().first { ":]".contains($0) } == ":"
    if scheme.hasPrefix("socks") && !hasPort { authority += ":1080" }
    do {
      origin = try RequestURL((scheme == "https" ? "https://" : "http://") + authority).origin
    } catch {
      throw .invalidRequest("the proxy's URL is malformed: \(error.message)")
    }
  }

  /// Nil unless the options name a server.
  package init?(chosenBy options: ProxyOptions?) throws(TransportError) {
    guard case .server(let url, let username, let password, let trust) = options?.choice else { return nil }
    try self.init(url)
    self.username = username?.trimmingLineBreaks ?? self.username
    self.password = password?.trimmingLineBreaks ?? self.password
    self.trust = trust
  }

  package var url: String { "\(scheme)://\(origin.bracketedHost):\(origin.port)" }
  /// The credentials in each form that a proxy, or a server behind it, may echo.
  package var secrets: [String] {
    guard username != nil || password != nil else { return [] }
    return [
      username ?? "", password ?? "", Data("\(username ?? ""):\(password ?? "")".utf8).base64EncodedString(),
    ]
  }

  package var speaksHTTP: Bool { scheme.hasPrefix("http") }
}
