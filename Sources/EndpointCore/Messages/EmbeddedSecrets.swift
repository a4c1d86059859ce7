import Foundation

/// Secrets that text shows by their form, whatever name they stand under: a URL's password, a connection
/// string's, and a private key.
enum EmbeddedSecrets {
  private static let assignedNames: [String] = [
    "password", "passwd", "pwd", "secret", "token", "apikey", "accesskey",
  ]

  static func masked(in text: String) -> String {
    String(bytes: maskingKeys(in: maskingAssignments(in: maskingPasswords(in: Array(text.utf8)))))
  }

  /// Kubernetes wraps a PEM file in base64 once more.
  static func isWrappedKey(_ text: String) -> Bool {
    text.hasPrefix("LS0tLS1CRUdJTi")
      && Data(base64Encoded: text).map { String(bytes: $0).contains("PRIVATE KEY") } == true
  }

  private static func maskingPasswords(in bytes: [UInt8]) -> [UInt8] {
    var result: [UInt8] = []
    var rest = bytes[...]
    while let colon = rest.firstIndex(of: UInt8(ascii: ":")) {
      // JSON may escape the slashes.
      let slashes = ["//", "\\/\\/"].first { rest[(colon + 1)...].starts(with: $0.utf8) }
      let start = colon + 1 + (slashes?.utf8.count ?? 0)
      result += rest[..<start]
      rest = rest[start...]
      guard slashes != nil, let end = endOfUserInfo(in: rest) else { continue }
      // A long name with no password is a token.
      let password =
        rest[..<end].firstIndex(of: UInt8(ascii: ":")).map { $0 + 1 } ?? (end - start >= 16 ? start : end)
      result += rest[..<password] + (password < end ? redactionMask : "").utf8
      rest = rest[end...]
    }
    return result + rest
  }

  /// People leave a password's slashes unescaped, so after `name:` and anything but a port it runs on to the `@`.
  private static func endOfUserInfo(in rest: ArraySlice<UInt8>) -> Int? {
    let url = rest.prefix(2048).prefix { $0 > 0x20 && !"\"<>".utf8.contains($0) }
    let authority = url.prefix { !"/?#\\".utf8.contains($0) }
    if let end = authority.lastIndex(of: UInt8(ascii: "@")) { return end }
    let afterName = authority.drop { $0 != ":" }.dropFirst()
    return afterName.allSatisfy(\.isDigit) || authority.first == UInt8(ascii: "[")
      ? nil : url.firstIndex(of: UInt8(ascii: "@"))
  }

  /// Such as `Password=x;` in a connection string, or `DB_PASSWORD=x` in an environment.
  private static func maskingAssignments(in bytes: [UInt8]) -> [UInt8] {
    var result: [UInt8] = []
    var rest = bytes[...]
    while let equals = rest.firstIndex(of: UInt8(ascii: "=")) {
      let name = rest[..<equals].suffix(16).map(\.asciiLowercased).filter(\.isLetter)
      result += rest[...equals]
      rest = rest[(equals + 1)...]
      guard assignedNames.contains(where: { name.reversed().starts(with: $0.utf8.reversed()) }) else {
        continue
      }
      let value = rest.prefix { $0 > 0x20 && !"\"';&<>\\".utf8.contains($0) }
      if !value.isEmpty { result += redactionMask.utf8 }
      rest = rest[value.endIndex...]
    }
    return result + rest
  }

  private static func maskingKeys(in bytes: [UInt8]) -> [UInt8] {
    var result: [UInt8] = []
    var rest = bytes[...]
    while let begin = rest.firstRange(of: "-----BEGIN ".utf8),
      let dashes = rest[begin.upperBound...].firstRange(of: "-----".utf8)
    {
      let isKey = String(bytes: rest[begin.upperBound..<dashes.lowerBound]).contains("PRIVATE KEY")
      result += rest[..<dashes.upperBound]
      rest = rest[dashes.upperBound...]
      guard isKey else { continue }
      let lineBreak = rest.first == UInt8(ascii: "\\") ? "\\n" : rest.first?.isControl == true ? "\n" : " "
      result += (lineBreak + redactionMask + lineBreak).utf8
      // A key that was cut off ends with its string.
      let end = rest.indices.first {
        rest[$0] == "\"" || rest[$0] == "<" || rest[$0...].starts(with: "-----END".utf8)
      }
      rest = rest[(end ?? rest.endIndex)...]
    }
    return result + rest
  }
}
