/// The bytes that stay as they are in one part of a URL (RFC 3986 §2).
package struct PercentEncoding: Sendable {
  /// A query's key or value, a form field, or one path segment: only unreserved bytes stay.
  package static let component: PercentEncoding = PercentEncoding(keeping: "")
  /// A path given as text.
  package static let path: PercentEncoding = PercentEncoding(keeping: "/!$&'()*+,;=:@")
  /// A path and query that are already encoded: only what cannot go on the wire is escaped.
  package static let encoded: PercentEncoding = PercentEncoding(keeping: "/!$&'()*+,;=:@?%[]{}|^`\\")

  private var kept: UInt128 = 0

  private init(keeping extra: String) {
    for byte in UInt8(0)..<128 where byte.isLetter || byte.isDigit || ("-._~" + extra).utf8.contains(byte) {
      kept |= 1 << UInt128(byte)
    }
  }

  private func keeps(_ byte: UInt8) -> Bool { byte < 128 && (kept &>> UInt128(byte)) & 1 == 1 }

  package func encode(_ text: String) -> String {
    text.withBytes { bytes in
      guard !bytes.allSatisfy(keeps) else { return text }
      return encode(bytes: bytes)
    }
  }

  package func encode(bytes: some Sequence<UInt8>) -> String {
    String(bytes: bytes.flatMap { keeps($0) ? [$0] : Self.escape($0) })
  }

  static func escape(_ byte: UInt8) -> [UInt8] {
    func digit(_ value: UInt8) -> UInt8 { value + (value < 10 ? UInt8(ascii: "0") : UInt8(ascii: "A") - 10) }
    return [UInt8(ascii: "%"), digit(byte >> 4), digit(byte & 15)]
  }

  /// The body of a query or a form. A nil value gives a bare key.
  package static func pairs(_ pairs: [(name: String, value: String?)]) -> String {
    pairs.map { name, value in component.encode(name) + (value.map { "=" + component.encode($0) } ?? "") }
      .joined(separator: "&")
  }

  /// The fields of a form or a query, as text. A bare word has no value.
  package static func fields(ofForm text: String) -> [(name: String, value: String?)] {
    text.utf8.split { $0 == "&" }.map { field in
      let halves = field.split(maxSplits: 1, omittingEmptySubsequences: false) { $0 == "=" }
        .map { half in String(bytes: decode(String(bytes: half.map { $0 == "+" ? UInt8(ascii: " ") : $0 }))) }
      return (halves[0], halves.dropFirst().first)
    }
  }

  /// Undoes the escapes. A `%` that starts none stays.
  package static func decode(_ text: some StringProtocol) -> [UInt8] {
    var rest = Array(text.utf8)[...]
    var bytes: [UInt8] = []
    while let byte = rest.popFirst() {
      if byte == "%", let high = rest.first?.hexValue, let low = rest.dropFirst().first?.hexValue {
        bytes.append(high << 4 | low)
        rest = rest.dropFirst(2)
      } else {
        bytes.append(byte)
      }
    }
    return bytes
  }
}
