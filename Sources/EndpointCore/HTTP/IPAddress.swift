import Glibc

/// An IPv4 or IPv6 address. IPv4 is held in its IPv6-mapped form, so both spellings are one value.
package struct IPAddress: Hashable, Sendable, CustomStringConvertible {
  package let bits: UInt128

  package init(ipv4 bits: UInt32) { self.bits = 0xFFFF << 32 | UInt128(bits) }

  package init(_ address: in6_addr) {
    bits = withUnsafeBytes(of: address) { $0.reduce(0) { $0 << 8 | UInt128($1) } }
  }

  /// Parses the standard spellings only.
  package init?(_ text: String) {
    guard !text.utf8.contains(0) else { return nil }
    var four = in_addr()
    var six = in6_addr()
    if inet_pton(AF_INET, text, &four) == 1 {
      self.init(ipv4: UInt32(bigEndian: four.s_addr))
    } else if inet_pton(AF_INET6, text, &six) == 1 {
      self.init(six)
    } else {
      return nil
    }
  }

  /// Parses a URL's host as libcurl does: `0x7f.1` and `2130706433` are addresses too, and a zone is ignored.
  package init?(host: String) {
    var four = in_addr()
    if inet_aton(host, &four) == 1 {
      self.init(ipv4: UInt32(bigEndian: four.s_addr))
    } else {
      self.init(String(host.prefix { $0 != "%" }))
    }
  }

  package init?(_ address: UnsafePointer<sockaddr>) {
    let raw = UnsafeRawPointer(address)
    switch Int32(address.pointee.sa_family) {
    case AF_INET: self.init(ipv4: UInt32(bigEndian: raw.loadUnaligned(as: sockaddr_in.self).sin_addr.s_addr))
    case AF_INET6: self.init(raw.loadUnaligned(as: sockaddr_in6.self).sin6_addr)
    default: return nil
    }
  }

  package var isIPv4: Bool { bits >> 32 == 0xFFFF }

  /// Linux also sends the unspecified address to loopback.
  package var isLoopback: Bool { bits <= 1 || bits >> 24 == 0xFF_FF7F || self == IPAddress(ipv4: 0) }

  package var isLinkLocal: Bool { bits >> 16 == 0xFFFF_A9FE || bits >> 118 == 0x3FA }

  package var description: String {
    if isIPv4 {
      return [24, 16, 8, 0].map { String(UInt8(truncatingIfNeeded: bits >> $0)) }.joined(separator: ".")
    }
    var address = bits.bigEndian
    var text = [CChar](repeating: 0, count: Int(INET6_ADDRSTRLEN))
    inet_ntop(AF_INET6, &address, &text, socklen_t(text.count))
    return String(bytes: text.prefix { $0 != 0 }.map { UInt8(bitPattern: $0) })
  }

  package var bracketed: String { isIPv4 ? description : "[\(description)]" }
}

/// A block of addresses in CIDR notation, or one address.
package struct IPRange: Hashable, Sendable {
  private let prefix: UInt128
  private let hostBits: Int
  private let isIPv4: Bool

  package init?(_ text: String) {
    let parts = text.split(separator: "/", maxSplits: 1, omittingEmptySubsequences: false)
    guard let first = parts.first, let address = IPAddress(String(first)) else { return nil }
    let width: Int64 = first.contains(":") ? 128 : 32
    guard let length = parts.count == 2 ? parts[1].utf8.decimalValue : width, length <= width else {
      return nil
    }
    hostBits = Int(width - length)
    prefix = address.bits >> hostBits
    isIPv4 = address.isIPv4 && hostBits <= 32
  }

  package func contains(_ address: IPAddress) -> Bool {
    address.isIPv4 == isIPv4 && address.bits >> hostBits == prefix
  }
}
