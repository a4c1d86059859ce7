import EndpointCore

/// A proxy's address and credentials.
package struct ProxyServer: Hashable, Sendable {
  package let scheme: String
  package let origin: Origin
  package var username: String?
  package var password: String?
  var trust: TLSOptions.Trust = .system

  /// A missing scheme means http, as in the environment variables.
  package init(_ text: String) throws(TransportError) {
    let text = String(bytes: Array(text.utf8).trimmingBlanks)
    let separator = text.firstRange(of: "://")
    scheme = separator.map { text[..<$0.lowerBound].lowercased() } ?? "http"
    guard ["http", "https", "socks5", "socks5h"].contains(scheme) else {
      throw .invalidRequest("the proxy's scheme must be http, https, socks5 or socks5h")
    }
    var authority = (separator.map { text[$0.upperBound...] } ?? text[...]).prefix { $0 != "/" }
    let hasPort = authority.reversed().first { ":]@".contains($0) } == ":"
    if scheme.hasPrefix("socks") && !hasPort { authority += ":1080" }
    guard let url = try? RequestURL((scheme == "https" ? "https://" : "http://") + authority) else {
      throw .invalidRequest("the proxy's URL is malformed")
    }
    origin = url.origin
    let credentials = url.userInfo?.split(separator: ":", maxSplits: 1, omittingEmptySubsequences: false)
      .map { String(bytes: PercentEncoding.decode($0)) }
    username = credentials?.first
    password = credentials?.dropFirst().first
  }

  var url: String { "\(scheme)://\(origin.bracketedHost):\(origin.port)" }
  var speaksHTTP: Bool { scheme.hasPrefix("http") }
}
