import Foundation

/// The SHA-256 hash of a public key, which libcurl wants in base64.
package enum PublicKeyPin {
  /// Takes a pin as tools print it: with or without `sha256/`, in either base64 alphabet, or in hexadecimal.
  package static func normalized(_ text: String) throws(TransportError) -> String {
    var digits = Array(text.utf8.filter { $0 > 0x20 && $0 != "=" && $0 != ":" })[...]
    if digits.count > 43, digits.prefix(7).equalsIgnoringCase("sha256/".utf8) {
      digits = digits.dropFirst(digits.count == 51 || digits.count == 72 ? 8 : 7)
    }
    let nibbles = digits.compactMap(\.hexValue)
    let hash =
      digits.count == 64 && nibbles.count == 64
      ? Data(stride(from: 0, to: 64, by: 2).map { nibbles[$0] << 4 | nibbles[$0 + 1] })
      : Data(base64Encoded: Data(digits.map { $0 == "-" ? 0x2B : $0 == "_" ? 0x2F : $0 } + [0x3D]))
    guard let hash, hash.count == 32 else {
      throw .tls(.unsupportedOption, "the pin \"\(text.printable)\" is not the base64 of a SHA-256 hash")
    }
    return hash.base64EncodedString()
  }
}
