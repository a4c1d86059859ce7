import Foundation

/// Which proxy to go through. Its description holds no credentials.
public struct ProxyOptions: Hashable, Sendable, CustomStringConvertible, CustomReflectable {
  package enum Choice: Hashable, Sendable {
    case environment
    case direct
    case server(url: String, username: String?, password: String?, trust: TLSOptions.Trust)
  }

  package let choice: Choice

  /// The default: `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`, in either letter case.
  ///
  /// They are read when the transport is made, and never apply to loopback.
  ///
  /// A password in them needs no escaping, but for a `%` before two hexadecimal digits. `no_proxy` takes domains
  /// with their subdomains, addresses, CIDR blocks, ports, and patterns such as `172.17.*` or `*`.
  public static let environment: ProxyOptions = ProxyOptions(choice: .environment)
  /// No proxy, whatever the environment says.
  public static let direct: ProxyOptions = ProxyOptions(choice: .direct)

  /// This proxy for every request, whatever `no_proxy` says.
  ///
  /// The scheme is `http`, `https`, `socks5`, or `socks5h` to have the proxy resolve names.
  /// `trust` verifies an https proxy's own certificate.
  public static func url(
    _ url: URL, username: String? = nil, password: String? = nil, trust: TLSOptions.Trust = .system
  ) -> ProxyOptions {
    ProxyOptions(
      choice: .server(url: url.absoluteString, username: username, password: password, trust: trust))
  }

  /// The kind of choice.
  public var description: String {
    self == .environment ? "environment" : self == .direct ? "direct" : "proxy"
  }
  /// Hides the credentials from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }
}
