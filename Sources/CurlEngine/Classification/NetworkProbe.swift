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

  private static var hasLiveInterface: Bool {
    var list: UnsafeMutablePointer<ifaddrs>?
    guard getifaddrs(&list) == 0 else { return true }
    guard let first = list else { return false }
    defer { freeifaddrs(first) }
    return sequence(first: first) { $0.pointee.ifa_next }.contains { entry in
      let flags = Int(entry.pointee.ifa_flags) & Int(IFF_UP | IFF_RUNNING | IFF_LOOPBACK)
      return flags == Int(IFF_UP | IFF_RUNNING)
        && entry.pointee.ifa_addr.flatMap { IPAddress($0) }?.isLinkLocal == false
    }
  }

  /// Connecting a UDP socket only looks the route up.
  private static func hasRoute(to address: IPAddress) -> Bool {
    var hints = addrinfo()
    hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV
    var list: UnsafeMutablePointer<addrinfo>?
    guard getaddrinfo(address.description, "9", &hints, &list) == 0, let entry = list else { return true }
    defer { freeaddrinfo(entry) }
    let descriptor = socket(entry.pointee.ai_family, datagramType, 0)
    guard descriptor >= 0 else { return errno != EAFNOSUPPORT }
    defer { close(descriptor) }
    // EINVAL is also what a link-local address without its zone gets, which says nothing of the route.
    return connect(descriptor, entry.pointee.ai_addr, entry.pointee.ai_addrlen) == 0 || address.isLinkLocal
  }
}
