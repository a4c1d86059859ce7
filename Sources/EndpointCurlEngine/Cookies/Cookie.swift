import EndpointCore
import Foundation

/// A cookie in a transport's jar, which requests with `keepsCookies` use. Its description hides its value.
///
/// ```swift
/// let transport = CurlTransport(options: TransferOptions(keepsCookies: true))
/// try transport.setCookie(CurlTransport.Cookie(name: "session", value: "4f2a", domain: "shop.internal"))
/// print(transport.cookies.map(\.name))
/// transport.removeAllCookies()
/// ```
public struct JarCookie: Hashable, Sendable, CustomStringConvertible, CustomReflectable {
  /// The name.
  public var name: String
  /// The value, as it goes on the wire.
  public var value: String
  /// The host that it is sent to, without a port.
  public var domain: String
  /// Whether the domain's subdomains get it too.
  public var includesSubdomains: Bool
  /// It is sent for this path and those below it.
  public var path: String
  /// Whether it is sent only over https, or to loopback.
  public var isSecure: Bool
  /// When it ends. Nil keeps it as long as the transport.
  public var expires: Date?

  /// Describes a cookie. By default it goes to every path of one host.
  public init(
    name: String, value: String, domain: String, includesSubdomains: Bool = false, path: String = "/",
    isSecure: Bool = false, expires: Date? = nil
  ) {
    self.name = name
    self.value = value
    self.domain = domain
    self.includesSubdomains = includesSubdomains
    self.path = path
    self.isSecure = isSecure
    self.expires = expires
  }

  /// The name and where it goes.
  public var description: String { "\(name.printable) for \(domain.printable)\(path.printable)" }
  /// Hides the value from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }
}

extension JarCookie {
  var hasExpired: Bool { expires.map { $0 <= Date() } ?? false }

  /// With its domain as a URL would have it. A leading dot stands for the subdomains.
  package func checked() throws(TransportError) -> Self {
    let host = String(domain.trimmingPrefix("."))
    let bracketed = IPAddress(host)?.bracketed ?? host
    guard let url = try? RequestURL("http://\(bracketed):1"), url.origin.port == 1, url.target == "/",
      url.userInfo == nil
    else {
      throw .invalidRequest("a cookie's domain must be a host's name or address, without a scheme or a port")
    }
    guard path.hasPrefix("/") else { throw .invalidRequest("a cookie's path must start with a slash") }
    guard !name.isEmpty, !name.contains("="),
      !(name + value + path).utf8.contains(where: { $0.isControl || $0 == ";" })
    else {
      throw .invalidRequest(
        "a cookie needs a name without \"=\", and cannot hold a semicolon or a control character")
    }
    guard name.utf8.count + value.utf8.count + path.utf8.count <= 64 << 10 else {
      throw .invalidRequest("the cookie \(self) is over 64 KiB")
    }
    var cookie = self
    cookie.domain = url.origin.host
    cookie.includesSubdomains = includesSubdomains || domain.hasPrefix(".")
    let isForHost = name.lowercased().hasPrefix("__host-")
    guard isSecure || !(isForHost || name.lowercased().hasPrefix("__secure-")),
      !isForHost || (path == "/" && !cookie.includesSubdomains)
    else { throw .invalidRequest("the cookie \(self) breaks the rules of its __Secure- or __Host- prefix") }
    return cookie
  }

}
