import EndpointCore
import Glibc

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

  /// An entry is `*`, an address, a CIDR block, a domain with its subdomains, or a pattern with `*`. Any but a block
  /// may have a port, and a scheme that is ignored.
  private static func exception(_ entry: String, covers origin: Origin) -> Bool {
    let address = IPAddress(host: origin.host)
    if let range = IPRange(entry) { return address.map(range.contains) ?? false }
    var name = entry.firstRange(of: "://").map { entry[$0.upperBound...].prefix { $0 != "/" } } ?? entry[...]
    if let colon = name.lastIndex(of: ":"), let port = name[colon...].dropFirst().utf8.decimalValue {
      guard port == origin.port else { return false }
      name = name[..<colon]
    }
    if name == "*" { return true }
    if name.trimmingPrefix("*.").contains("*") {
      return pattern(name, covers: origin.host, isAddress: address != nil)
    }
    if let address { return address == IPAddress(String(name.filter { $0 != "[" && $0 != "]" })) }
    let domain = name.split(separator: ".").drop { $0 == "*" }
    return !domain.isEmpty && origin.host.split(separator: ".").suffix(domain.count).elementsEqual(domain)
  }

  /// 172.17.* is for addresses, and must not cover 172.17.example.com.
  private static func pattern(_ text: Substring, covers host: String, isAddress: Bool) -> Bool {
    let pattern = (text.hasPrefix(".") ? "*" : "") + text.filter { $0 != "[" && $0 != "]" }
    let bytes = pattern.utf8.filter { $0 != "." && $0 != "*" }
    let isForAddresses = bytes.contains(UInt8(ascii: ":")) || bytes.allSatisfy(\.isDigit)
    return (bytes.isEmpty || isForAddresses == isAddress)
      && fnmatch(pattern, host.hasSuffix(".") ? String(host.dropLast()) : host, 0) == 0
  }
}
