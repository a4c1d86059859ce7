import Foundation

/// A scheme, host and port: the unit that credentials stay within (RFC 6454).
public struct Origin: Hashable, Sendable, CustomStringConvertible {
  /// The host in lower case. An IPv6 address has no brackets.
  public let host: String
  /// The port, also when it is the scheme's default.
  public let port: Int
  /// Whether the scheme is https.
  public let isSecure: Bool

  /// The host and any unusual port, as in the `Host` header.
  public var authority: String { port == (isSecure ? 443 : 80) ? bracketedHost : "\(bracketedHost):\(port)" }

  /// Such as `https://example.com:8443`.
  public var description: String { (isSecure ? "https://" : "http://") + authority }

  package var bracketedHost: String { host.utf8.contains(0x3A) ? "[\(host)]" : host }

  package var isLoopback: Bool {
    let name = host.hasSuffix(".") ? String(host.dropLast()) : host
    return name == "localhost" || name.hasSuffix(".localhost") || IPAddress(host: host)?.isLoopback == true
  }

  /// Parses `host[:port]`.
  package init(authority: Slice<UnsafeBufferPointer<UInt8>>, isSecure: Bool) throws(TransportError) {
    self.isSecure = isSecure
    let hostEnd: Int
    if authority.first == 0x5B, let close = authority.firstIndex(of: 0x5D) {
      hostEnd = close + 1
      host = try Self.ipv6Host(String(bytes: authority[(authority.startIndex + 1)..<close]))
    } else {
      hostEnd = authority.firstIndex(of: 0x3A) ?? authority.endIndex
      if authority.lastIndex(of: 0x3A) ?? hostEnd != hostEnd {
        try Self.checkBrackets(of: String(bytes: authority))
      }
      host = try Self.namedHost(UnsafeBufferPointer(rebasing: authority[..<hostEnd]))
    }
    let rest = authority[hostEnd...]
    if rest.isEmpty || rest.elementsEqual(":".utf8) {
      port = isSecure ? 443 : 80
    } else if rest.first == 0x3A, let number = rest.dropFirst().decimalValue, (1...65535).contains(number) {
      port = Int(number)
    } else {
      throw .invalidRequest("the URL's port is not a number from 1 to 65535")
    }
  }

  /// A URL that is put together from `KUBERNETES_SERVICE_HOST` lacks them. Its last group may be a port, or may not.
  private static func checkBrackets(of authority: String) throws(TransportError) {
    let withoutPort = authority[..<(authority.lastIndex(of: ":") ?? authority.endIndex)]
    guard
      [authority, String(withoutPort)].contains(where: { $0.contains(":") && IPAddress(host: $0) != nil })
    else { return }
    throw .invalidRequest("the URL's IPv6 address needs brackets, as in https://[fd00::1]:443")
  }

  private static func ipv6Host(_ text: String) throws(TransportError) -> String {
    guard text.utf8.contains(0x3A), IPAddress(host: text) != nil,
      text.utf8.allSatisfy({ isHostByte($0) || $0 == ":" || $0 == "%" })
    else { throw .invalidRequest("the URL's IPv6 address is malformed") }
    let zone = text.firstIndex(of: "%") ?? text.endIndex
    return text[..<zone].lowercased() + text[zone...]
  }

  private static func namedHost(_ bytes: UnsafeBufferPointer<UInt8>) throws(TransportError) -> String {
    guard !bytes.isEmpty else { throw .invalidRequest("the URL has no host") }
    guard bytes.count <= 1024 else { throw .invalidRequest("the URL's host is too long") }
    if bytes.allSatisfy(isHostByte) {
      return bytes.contains { $0 != $0.asciiLowercased }
        ? String(bytes: bytes).lowercased() : String(bytes: bytes)
    }
    // Foundation turns an international name into punycode.
    if bytes.allSatisfy({ isHostByte($0) || $0 >= 0x80 }),
      let ascii = URLComponents(string: "http://\(String(bytes: bytes))")?.encodedHost,
      !ascii.isEmpty, ascii.utf8.allSatisfy(isHostByte)
    {
      return ascii.lowercased()
    }
    throw .invalidRequest("the URL's host has an illegal character")
  }

  private static func isHostByte(_ byte: UInt8) -> Bool {
    byte.isLetter || byte.isDigit || byte == "." || byte == "-" || byte == "_" || byte == "~"
  }
}
