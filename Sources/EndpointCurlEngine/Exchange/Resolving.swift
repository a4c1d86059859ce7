import EndpointCore

/// The addresses that one hop has found, and the lookup that it is in.
struct Resolving {
  enum Lookup {
    /// The host that the socket is opened to.
    case destination
    /// The server behind a `socks5` proxy, which is told an address.
    case socksTarget
  }

  private(set) var addresses: [IPAddress]?
  private(set) var socksTargetAddresses: [IPAddress]?
  private(set) var running: Lookup?
  /// The lookup that curl was stopped for.
  private var wanted: Lookup?

  var hasAddresses: Bool { addresses != nil || socksTargetAddresses != nil }

  func hasAnswer(to lookup: Lookup) -> Bool {
    (lookup == .destination ? addresses : socksTargetAddresses) != nil
  }

  mutating func adoptFixedAddresses(of choice: RouteChoice) {
    if addresses == nil { addresses = choice.destination.fixedAddresses }
    if let fixed = choice.socksTarget?.fixedAddresses { socksTargetAddresses = fixed }
  }

  mutating func want(_ lookup: Lookup?) { wanted = lookup }

  mutating func takeWanted() -> Lookup? { wanted.take() }

  mutating func begin(_ lookup: Lookup) { running = lookup }

  mutating func end() -> Lookup? { running.take() }

  mutating func note(_ found: [IPAddress], for lookup: Lookup) {
    if lookup == .destination { addresses = found } else { socksTargetAddresses = found }
  }
}
