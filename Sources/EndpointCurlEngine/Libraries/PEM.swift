internal import CLinux
import EndpointCore
import Foundation

/// One block of PEM text (RFC 7468), checked to be whole.
package struct PEMBlock: Hashable, Sendable {
  package struct Damage: Error {}

  package let label: String
  /// The `Proc-Type` and `DEK-Info` lines of a key that is encrypted the old way.
  private var headers: [String] = []
  let contents: Data

  package var isCertificate: Bool { label.hasSuffix("CERTIFICATE") }
  var isKey: Bool { label.hasSuffix("PRIVATE KEY") && !label.hasPrefix("OPENSSH") }
  var isEncrypted: Bool { label.hasPrefix("ENCRYPTED") || !headers.isEmpty }

  /// What it is and what to do with it, for a file that holds this in place of what was wanted.
  var explanation: String {
    switch label {
    case "PKCS12": "a PKCS#12 bundle. Use it as Identity.pkcs12."
    case "PKCS7": "a PKCS#7 bundle. Convert it with `openssl pkcs7 -print_certs`."
    case "OPENSSH PRIVATE KEY": "a key in OpenSSH's format. Convert a copy with `ssh-keygen -p -m PKCS8`."
    case _ where label.hasSuffix("REQUEST"): "a request for one, which an authority has yet to sign."
    case _ where label.hasSuffix("PUBLIC KEY"): "a public key."
    default:
      isKey
        ? "a private key."
        : isCertificate ? "a certificate." : "a block of the kind \(label.printable(limit: 40))."
    }
  }

  /// The block in the strict form that OpenSSL wants.
  package var text: Data {
    let body = contents.base64EncodedString(options: [.lineLength64Characters, .endLineWithLineFeed])
    let preamble = headers.isEmpty ? "" : headers.joined(separator: "\n") + "\n\n"
    return Data("-----BEGIN \(label)-----\n\(preamble)\(body)\n-----END \(label)-----\n".utf8)
  }

  /// Reads every block. Any line ends, indentation, a byte-order mark, UTF-16 and a spelled-out `\n` are fine.
  ///
  /// Each value of a DER file counts as a block: a key by its shape, and anything else with `derLabel`.
  package static func parse(_ data: Data, derLabel: String) throws(Damage) -> [PEMBlock] {
    if let values = DER.sequences(in: data) {
      return values.map { PEMBlock(label: DER.label(of: $0) ?? derLabel, contents: $0) }
    }
    let isUTF16 = data.starts(with: [0xFF, 0xFE]) || data.starts(with: [0xFE, 0xFF])
    var rest = data.withUnsafeBytes { isUTF16 ? $0.filter { $0 != 0 } : Array($0) }[...]
    var blocks: [PEMBlock] = []
    while let begin = find("-----BEGIN ", in: rest) {
      rest = rest[begin.upperBound...]
      guard let close = find("-----", in: rest) else { throw Damage() }
      let label = String(bytes: rest[..<close.lowerBound])
      guard label.utf8.allSatisfy({ $0.isLetter || $0.isDigit || $0 == " " }),
        let end = find("-----END \(label)-----", in: rest[close.upperBound...])
      else { throw Damage() }
      blocks.append(try PEMBlock(label: label, body: rest[close.upperBound..<end.lowerBound]))
      rest = rest[end.upperBound...]
    }
    // The start of a marker at the very end is a block that was cut off.
    let tail = rest.split { $0 == "\n" || $0 == "\r" }.last
    if let tail, rest.last == tail.last, "-----BEGIN ".utf8.starts(with: tail) { throw Damage() }
    return blocks
  }

  private init(label: String, contents: Data) {
    self.label = label
    self.contents = contents
  }

  private init(label: String, body: ArraySlice<UInt8>) throws(Damage) {
    var base64: [UInt8] = []
    let hasEscapes = body.withUnsafeBufferPointer { $0.nextIndex(of: 0x5C, from: 0) != nil }
    // Almost every body is only base64 and blanks. Not splitting those saves 3 ms on the system's authorities.
    if hasEscapes || body.withUnsafeBufferPointer({ $0.nextIndex(of: 0x3A, from: 0) != nil }) {
      for line in hasEscapes
        ? Self.splitAtEscapes(body) : body.split(whereSeparator: { $0 == "\n" || $0 == "\r" })
      {
        if line.contains(0x3A) { headers.append(String(bytes: line.trimmingBlanks)) } else { base64 += line }
      }
    } else {
      base64 = Array(body)
    }
    let count = base64.withUnsafeMutableBufferPointer { bytes in
      bytes.reduce(0) { count, byte in
        bytes[count] = byte
        return count + (byte > 0x20 ? 1 : 0)
      }
    }
    guard let contents = Data(base64Encoded: Data(base64[..<count])), !contents.isEmpty,
      label != "CERTIFICATE" || Self.isWholeDER(contents)
    else { throw Damage() }
    self.label = label
    self.contents = contents
  }

  /// The lines of a body whose line ends are spelled out, as in JSON or an environment variable.
  private static func splitAtEscapes(_ body: ArraySlice<UInt8>) -> [ArraySlice<UInt8>] {
    let pieces = body.split(separator: 0x5C, omittingEmptySubsequences: false)
    return pieces.prefix(1) + pieces.dropFirst().map { $0.dropFirst() }
  }

  private static func find(_ marker: String, in bytes: ArraySlice<UInt8>) -> Range<Int>? {
    bytes.withUnsafeBytes { text in
      guard let base = text.baseAddress, let found = memmem(base, text.count, marker, marker.utf8.count)
      else { return nil }
      let start = bytes.startIndex + base.distance(to: found)
      return start..<(start + marker.utf8.count)
    }
  }

  /// Whether the bytes are one SEQUENCE of exactly its stated length (X.690 §8.1.3).
  package static func isWholeDER(_ data: Data) -> Bool {
    let head = Array(data.prefix(6))
    guard head.count == 6, head[0] == 0x30, (0x81...0x84).contains(head[1]) else { return false }
    let digits = Int(head[1] & 0x7F)
    return head[2..<(2 + digits)].reduce(0) { $0 << 8 | Int($1) } == data.count - 2 - digits
  }
}

extension [PEMBlock] {
  var text: Data { reduce(into: Data()) { $0 += $1.text } }
}
