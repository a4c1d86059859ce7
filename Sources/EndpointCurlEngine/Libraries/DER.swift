import EndpointCore
import Foundation

/// Just enough of DER (X.690 §8.1) to tell what a file holds. OpenSSL does the real parsing.
enum DER {
  private struct Element {
    let tag: UInt8
    let contents: Data
    let whole: Data
  }

  private enum Tag {
    static let integer: UInt8 = 0x02
    static let bitString: UInt8 = 0x03
    static let octetString: UInt8 = 0x04
    static let objectID: UInt8 = 0x06
    static let sequence: UInt8 = 0x30
    static let version: UInt8 = 0xA0
  }

  /// The SEQUENCEs that make up the bytes, but for a final line break. Nil if they are anything else.
  static func sequences(in data: Data) -> [Data]? {
    let found = elements(in: data)
    let rest = data.dropFirst(found.reduce(0) { $0 + $1.whole.count })
    guard !found.isEmpty, found.allSatisfy({ $0.tag == Tag.sequence }),
      rest.allSatisfy({ $0 == "\r" || $0 == "\n" })
    else { return nil }
    return found.map { Data($0.whole) }
  }

  /// The PEM label that fits a SEQUENCE, by the tags in it. Nil for the shape of a certificate or a revocation list.
  static func label(of sequence: Data) -> String? {
    let parts = elements(in: elements(in: sequence).first?.contents ?? Data())
    switch (parts.first?.tag, parts.dropFirst().first?.tag) {
    case (Tag.integer, Tag.sequence): return parts[0].contents == Data([3]) ? "PKCS12" : "PRIVATE KEY"
    case (Tag.integer, Tag.integer): return parts.count == 2 ? "RSA PUBLIC KEY" : "RSA PRIVATE KEY"
    case (Tag.integer, Tag.octetString): return "EC PRIVATE KEY"
    case (Tag.sequence, Tag.octetString): return "ENCRYPTED PRIVATE KEY"
    case (Tag.sequence, Tag.bitString): return "PUBLIC KEY"
    case (Tag.objectID, _): return "PKCS7"
    default: return nil
    }
  }

  /// A certificate's subject, which follows its version, serial number, algorithm, issuer and dates (RFC 5280 §4.1).
  static func subject(ofCertificate data: Data) -> Data? {
    let signed = elements(in: elements(in: data).first?.contents ?? Data()).first
    return elements(in: signed?.contents ?? Data()).drop { $0.tag == Tag.version }.dropFirst(4).first?.whole
  }

  private static func elements(in data: Data) -> [Element] {
    var found: [Element] = []
    var rest = data[...]
    while let tag = rest.first, tag != "\r", tag != "\n", let first = rest.dropFirst().first {
      let digitCount = first < 0x80 ? 0 : Int(first & 0x7F)
      guard first != 0x80, digitCount <= 4 else { break }
      let length =
        digitCount == 0 ? Int(first) : rest.dropFirst(2).prefix(digitCount).reduce(0) { $0 << 8 | Int($1) }
      guard rest.count >= 2 + digitCount + length else { break }
      let whole = rest.prefix(2 + digitCount + length)
      found.append(Element(tag: tag, contents: whole.suffix(length), whole: whole))
      rest = rest.dropFirst(whole.count)
    }
    return found
  }
}
