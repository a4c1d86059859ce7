/// The IP addresses that a request may connect to, for calling URLs that other people chose.
///
/// Each address is judged just before connecting to it, so redirects and changing DNS answers are covered.
/// Ranges are addresses or CIDR blocks; a malformed one fails every request. Later rules win.
///
/// An IPv4 address inside an IPv6 one is judged too. A connection that was made under another policy is not reused.
/// A proxy or a unix socket would bypass a policy, so with one set they fail as `blocked`.
public struct AddressPolicy: Hashable, Sendable {
  private enum Base: Hashable, Sendable {
    case everything, nothing, publicAddresses
  }

  private struct Rule: Hashable, Sendable {
    let text: String
    let range: IPRange?
    let allows: Bool
  }

  private let base: Base
  private var rules: [Rule] = []

  /// Every address. This is the default, and the only policy that permits a proxy or a unix socket.
  public static let any: AddressPolicy = AddressPolicy(base: .everything)
  /// No loopback, private, link-local, multicast or otherwise reserved address.
  public static let publicOnly: AddressPolicy = AddressPolicy(base: .publicAddresses)

  /// Only these ranges.
  public static func only(_ ranges: [String]) -> AddressPolicy {
    AddressPolicy(base: .nothing).allowing(ranges)
  }

  /// This policy, with these ranges allowed.
  public func allowing(_ ranges: [String]) -> AddressPolicy { adding(ranges, allows: true) }

  /// This policy, with these ranges forbidden.
  public func denying(_ ranges: [String]) -> AddressPolicy { adding(ranges, allows: false) }

  /// Whether the policy permits an IP address. Text that is no address is not permitted.
  public func allows(_ address: String) -> Bool {
    malformedRanges.isEmpty && IPAddress(address).map(allows) == true
  }

  package var malformedRanges: [String] { rules.filter { $0.range == nil }.map(\.text) }

  var text: String {
    let start = base == .everything ? "any" : base == .nothing ? "nothing" : "publicOnly"
    return ([start] + rules.map { ($0.allows ? "allow " : "deny ") + $0.text }).joined(separator: ", ")
  }

  package func allows(_ address: IPAddress) -> Bool {
    let destination = Self.embeddedIPv4(in: address) ?? Self.loopback(forUnspecified: address) ?? address
    let rule = rules.last { $0.range?.contains(address) == true || $0.range?.contains(destination) == true }
    return rule?.allows ?? (base == .publicAddresses ? Self.isPublic(destination) : base == .everything)
  }

  private func adding(_ ranges: [String], allows: Bool) -> AddressPolicy {
    var policy = self
    policy.rules += ranges.map { Rule(text: $0, range: IPRange($0), allows: allows) }
    return policy
  }

  /// NAT64 (RFC 6052) and 6to4 (RFC 3056) deliver to the IPv4 address inside.
  private static func embeddedIPv4(in address: IPAddress) -> IPAddress? {
    if address.bits >> 32 == 0x64_FF9B << 64 {
      return IPAddress(ipv4: UInt32(truncatingIfNeeded: address.bits))
    }
    return address.bits >> 112 == 0x2002
      ? IPAddress(ipv4: UInt32(truncatingIfNeeded: address.bits >> 80)) : nil
  }

  /// Linux delivers 0.0.0.0 and :: to loopback.
  private static func loopback(forUnspecified address: IPAddress) -> IPAddress? {
    address == IPAddress(ipv4: 0) ? IPAddress("127.0.0.1") : address.bits == 0 ? IPAddress("::1") : nil
  }

  private static func isPublic(_ address: IPAddress) -> Bool {
    let isGlobalUnicast = address.isIPv4 || address.bits >> 125 == 1
    return isGlobalUnicast && !reserved.contains { $0.contains(address) }
  }

  /// The special-purpose blocks of RFC 6890 and its updates, with multicast.
  private static let reserved: [IPRange] = [
    "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
    "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24",
    "203.0.113.0/24", "224.0.0.0/3", "2001::/23", "2001:db8::/32", "3fff::/20",
    // Azure's platform services answer here, on an address that is otherwise public.
    "168.63.129.16/32",
  ].compactMap(IPRange.init)
}
