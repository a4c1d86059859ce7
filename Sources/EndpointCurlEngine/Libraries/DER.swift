import EndpointCore
import Foundation

/// Just enough of DER (X.690 §8.1) to tell what a file holds. OpenSSL does the real parsing.
enum DER {
  private struct Element {
    let tag: UInt8
    let headCount: Int
    let whole: Data

    var contents: Data { whole.dropFirst(headCount) }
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
    guard data.first == Tag.sequence else { return nil }
    let found = Array(elements(in: data))
    let rest = data.dropFirst(found.reduce(0) { $0 + $1.whole.count })
    guard !found.isEmpty, found.allSatisfy({ $0.tag == Tag.sequence }),
      rest.allSatisfy({ $0 == "\r" || $0 == "\n" })
    else { return nil }
    return found.map { Data($0.whole) }
  }

  /// The PEM label that fits a SEQUENCE, by the tags in it. Nil for the shape of a certificate or a revocation list.
  static func label(of sequence: Data) -> String? {
    let parts = Array(elements(in: firstElement(in: sequence)?.contents ?? Data()))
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
    let signed = firstElement(in: data).flatMap { firstElement(in: $0.contents) }
    return elements(in: signed?.contents ?? Data()).drop { $0.tag == Tag.version }.dropFirst(4).first { _ in
      true
    }?.whole
  }

  private static func elements(in data: Data) -> some Sequence<Element> {
    sequence(state: data) { rest -> Element? in
      guard let element = firstElement(in: rest) else { return nil }
      rest = rest[element.whole.endIndex...]
      return element
    }
  }

  private static func firstElement(in data: Data) -> Element? {
    let head = data.withUnsafeBytes { bytes -> (tag: UInt8, count: Int, length: Int)? in
      guard bytes.count >= 2, bytes[0] != "\r", bytes[0] != "\n", bytes[1] != 0x80, bytes[1] <= 0x84 else {
        return nil
      }
      guard bytes[1] > 0x80 else { return (bytes[0], 2, Int(bytes[1])) }
      let digits = Int(bytes[1] & 0x7F)
      return (bytes[0], 2 + digits, bytes.dropFirst(2).prefix(digits).reduce(0) { $0 << 8 | Int($1) })
    }
    guard let head, data.count >= head.count + head.length else { return nil }
    return Element(
      tag: head.tag, headCount: head.count, whole: data[..<(data.startIndex + head.count + head.length)])
  }
}
