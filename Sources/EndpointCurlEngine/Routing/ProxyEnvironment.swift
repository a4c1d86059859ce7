import EndpointCore

/// The proxy variables, read by us because curl's reading has traps: it sends even localhost to the proxy,
/// ignores `HTTP_PROXY`, and lets `no_proxy` override a proxy that the program chose.
package struct ProxyEnvironment: Sendable {
  typealias Variable = (name: String, value: String)

  private let plain: Variable?
  private let secure: Variable?
  private let exceptions: [String]

  package init(_ environment: [String: String]) {
    func variable(_ name: String) -> Variable? {
      // Under CGI a client's `Proxy:` header arrives as HTTP_PROXY.
      let isForgeable = name == "http_proxy" && environment["REQUEST_METHOD"] != nil
      let spellings = isForgeable ? [name] : [name, name.uppercased()]
      return spellings.map { ($0, (environment[$0] ?? "").unquoted) }.first { !$0.1.isEmpty }
    }
    plain = variable("http_proxy") ?? variable("all_proxy")
    secure = variable("https_proxy") ?? variable("all_proxy")
    exceptions = (variable("no_proxy")?.value ?? "").lowercased().split {
      ",;|".contains($0) || $0.isWhitespace
    }.map(String.init)
  }

  var variablesInUse: [Variable] { exceptions.contains("*") ? [] : [plain, secure].compactMap { $0 } }

  package func proxy(for origin: Origin) throws(TransportError) -> ProxyServer? {
    guard let variable = origin.isSecure ? secure : plain, !origin.isLoopback,
      !exceptions.contains(where: { Self.exception($0, covers: origin) })
    else { return nil }
    do {
      return try ProxyServer(variable.value)
    } catch {
      throw .invalidRequest("in the environment variable \(variable.name), \(error.message)")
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
