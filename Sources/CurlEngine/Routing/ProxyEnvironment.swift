import EndpointCore

/// The proxy variables, read by us because curl's reading has traps: it sends even localhost to the proxy,
/// ignores `HTTP_PROXY`, and lets `no_proxy` override a proxy that the program chose.
package struct ProxyEnvironment: Sendable {
  private let plain: String?
  private let secure: String?
  private let exceptions: [String]

  package init(_ environment: [String: String]) {
    func value(_ name: String) -> String? {
      // Under CGI a client's `Proxy:` header arrives as HTTP_PROXY.
      let isForgeable = name == "http_proxy" && environment["REQUEST_METHOD"] != nil
      return [environment[name], isForgeable ? nil : environment[name.uppercased()]].compactMap { $0 }.first {
        !$0.isEmpty
      }
    }
    plain = value("http_proxy") ?? value("all_proxy")
    secure = value("https_proxy") ?? value("all_proxy")
    exceptions = (value("no_proxy") ?? "").lowercased().split { $0 == "," || $0.isWhitespace }.map(
      String.init)
  }

  package func proxy(for origin: Origin) throws(TransportError) -> ProxyServer? {
    guard let text = origin.isSecure ? secure : plain, !origin.isLoopback,
      !exceptions.contains(where: { Self.exception($0, covers: origin) })
    else { return nil }
    do {
      return try ProxyServer(text)
    } catch {
      throw .invalidRequest("in the proxy environment variables, \(error.message)")
    }
  }

  /// An entry is `*`, an address, a CIDR block, or a domain with its subdomains; any but a block may have a port.
  private static func exception(_ entry: String, covers origin: Origin) -> Bool {
    let address = IPAddress(host: origin.host)
    if let range = IPRange(entry) { return address.map(range.contains) ?? false }
    var name = entry[...]
    if let colon = name.lastIndex(of: ":"), let port = name[colon...].dropFirst().utf8.decimalValue {
      guard port == origin.port else { return false }
      name = name[..<colon]
    }
    if name == "*" { return true }
    if let address { return address == IPAddress(String(name.filter { $0 != "[" && $0 != "]" })) }
    let domain = name.split(separator: ".").drop { $0 == "*" }
    return !domain.isEmpty && origin.host.split(separator: ".").suffix(domain.count).elementsEqual(domain)
  }
}
