import EndpointCore
import Glibc

/// Looks at this machine's network, after a failure and never before a request. It sends nothing.
enum NetworkProbe {
  static var datagramType: Int32 { Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue) }

  /// Curl reports a shortage of descriptors as a failure to connect, to resolve, or to read the CA file.
  static var hasSpareDescriptors: Bool {
    let probes = (0..<2).map { _ in
      let descriptor = socket(AF_UNIX, datagramType, 0)
      return (descriptor: descriptor, isShortage: descriptor < 0 && (errno == EMFILE || errno == ENFILE))
    }
    for probe in probes where probe.descriptor >= 0 { close(probe.descriptor) }
    return !probes.contains(where: \.isShortage)
  }

  static func state(tried addresses: [IPAddress]) -> NetworkState {
    guard hasLiveInterface else { return .noInterface }
    return addresses.isEmpty || addresses.contains(where: hasRoute) ? .up : .noRoute
  }

  /// Whether the text names one of this machine's interfaces, or an address that a socket can be bound to.
  static func isLocal(_ interface: String) -> Bool {
    guard let address = IPAddress(interface) else { return if_nametoindex(interface) != 0 }
    return withDatagramSocket(for: address, port: "0") { bind($0, $1, $2) == 0 || errno != EADDRNOTAVAIL }
  }

  private static var hasLiveInterface: Bool {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0 else { return true }
    guard let first = list else { return false }
    defer { freeifaddrs(first) }
    let addresses = sequence(first: first) { $0.pointee.ifa_next }.filter { entry in
      Int(entry.pointee.ifa_flags) & Int(IFF_UP | IFF_RUNNING | IFF_LOOPBACK) == Int(IFF_UP | IFF_RUNNING)
    }.compactMap { $0.pointee.ifa_addr.flatMap { IPAddress($0) } }
    // A link-local address alone is a network only behind a gateway, as on AWS Lambda.
    return addresses.contains { !$0.isLinkLocal } || (!addresses.isEmpty && hasDefaultRoute)
  }

  /// Nothing but a default route leads to the addresses that are kept for documentation (RFC 5737, RFC 3849).
  private static var hasDefaultRoute: Bool {
    ["192.0.2.1", "2001:db8::1"].compactMap { IPAddress($0) }.contains(where: hasRoute)
  }

  /// Connecting a UDP socket only looks the route up.
  private static func hasRoute(to address: IPAddress) -> Bool {
    // EINVAL is also what a link-local address without its zone gets, which says nothing of the route.
    withDatagramSocket(for: address, port: "9") { connect($0, $1, $2) == 0 || address.isLinkLocal }
  }

  /// True where the question cannot be asked, unless the address's whole family is missing.
  private static func withDatagramSocket(
    for address: IPAddress, port: String, _ ask: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Bool
  ) -> Bool {
    var hints = addrinfo()
    hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV
    var list: UnsafeMutablePointer<addrinfo>?
    guard getaddrinfo(address.description, port, &hints, &list) == 0, let entry = list else { return true }
    defer { freeaddrinfo(entry) }
    let descriptor = socket(entry.pointee.ai_family, datagramType, 0)
    guard descriptor >= 0 else { return errno != EAFNOSUPPORT }
    defer { close(descriptor) }
    return ask(descriptor, entry.pointee.ai_addr, entry.pointee.ai_addrlen)
  }
}
