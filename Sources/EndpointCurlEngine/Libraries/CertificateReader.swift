import EndpointCore
import Foundation

/// Describes certificates and handshakes with libcurl's own OpenSSL.
struct CertificateReader: Sendable {
  typealias Object = OpenSSL.Object

  /// OpenSSL's `GEN` values.
  private enum NameKind {
    static let texts: [Int32] = [1, 2, 6]
    static let address: Int32 = 7
  }

  /// Nil where OpenSSL is out of reach.
  static let loaded: CertificateReader? = OpenSSL.loaded.map(CertificateReader.init)
  private static let maxChainLength: Int32 = 16
  private static let maxNames: Int32 = 1000
  private static let maxTextBytes: Int = 1024
  /// `XN_FLAG_RFC2253`, without the escaping of other scripts.
  private static let nameFormat: UInt = 0x111_0313
  private static let alternativeNamesID: Int32 = 85
  private static let tls13: Int32 = 0x304

  let openSSL: OpenSSL

  /// Nil until the server has chosen a cipher. A resumed session may have kept only the leaf.
  func details(of session: Object) -> TLSDetails? {
    guard
      let cipher = (openSSL.currentCipher(session) ?? openSSL.pendingCipher(session)).flatMap(
        openSSL.cipherName)
    else {
      return nil
    }
    var chain = items(of: openSSL.peerChain(session), atMost: Self.maxChainLength).map(describe)
    if chain.isEmpty, let leaf = openSSL.peerCertificate(session) {
      chain = [describe(leaf)]
      openSSL.freeCertificate(leaf)
    }
    return TLSDetails(
      version: openSSL.versionOfSession(session) >= Self.tls13 ? .v1_3 : .v1_2,
      cipher: String(cString: cipher),
      certificates: chain)
  }

  func describe(_ block: PEMBlock) -> TLSDetails.Certificate? {
    defer { openSSL.clearErrors() }
    guard let certificate = block.contents.decoded(by: openSSL.decodeCertificate) else { return nil }
    defer { openSSL.freeCertificate(certificate) }
    return describe(certificate)
  }

  /// When a revocation list goes stale, if it says so.
  func expiry(ofRevocationList block: PEMBlock) -> Date? {
    defer { openSSL.clearErrors() }
    guard let list = block.contents.decoded(by: openSSL.decodeRevocationList) else { return nil }
    defer { openSSL.freeRevocationList(list) }
    return date(openSSL.nextUpdate(list))
  }

  func describe(_ certificate: Object) -> TLSDetails.Certificate {
    TLSDetails.Certificate(
      subject: text(ofName: openSSL.subject(certificate)), issuer: text(ofName: openSSL.issuer(certificate)),
      names: names(in: certificate),
      notBefore: date(openSSL.notBefore(certificate)) ?? .distantPast,
      notAfter: date(openSSL.notAfter(certificate)) ?? .distantPast,
      pin: pin(of: certificate))
  }

  private func items(of list: Object?, atMost limit: Int32) -> [Object] {
    list.map { list in
      (0..<max(0, min(openSSL.listCount(list), limit))).compactMap { openSSL.listItem(list, $0) }
    } ?? []
  }

  private func text(ofName name: Object?) -> String {
    guard let name, let stream = openSSL.newStream(openSSL.memoryMethod()) else { return "" }
    defer { openSSL.freeStream(stream) }
    _ = openSSL.printName(stream, name, 0, Self.nameFormat)
    var bytes = [UInt8](repeating: 0, count: Self.maxTextBytes)
    let count = openSSL.readStream(stream, &bytes, Int32(Self.maxTextBytes))
    return String(bytes: bytes.prefix(max(0, Int(count)))).printable(limit: Self.maxTextBytes)
  }

  private func date(_ time: Object?) -> Date? {
    var parts = tm()
    guard let time, openSSL.splitTime(time, &parts) == 1 else { return nil }
    return Date(timeIntervalSince1970: Double(timegm(&parts)))
  }

  private func names(in certificate: Object) -> [String] {
    guard let list = openSSL.decodeExtension(certificate, Self.alternativeNamesID, nil, nil) else {
      return []
    }
    defer { openSSL.freeNames(list) }
    return items(of: list, atMost: Self.maxNames).compactMap { name in
      var kind: Int32 = -1
      guard let value = openSSL.nameValue(name, &kind),
        NameKind.texts.contains(kind) || kind == NameKind.address
      else { return nil }
      let bytes = UnsafeRawBufferPointer(
        start: openSSL.stringBytes(value), count: Int(openSSL.stringLength(value)))
      guard kind == NameKind.address else { return String(bytes: bytes).printable(limit: Self.maxTextBytes) }
      switch bytes.count {
      case 4: return IPAddress(ipv4: UInt32(bigEndian: bytes.loadUnaligned(as: UInt32.self))).description
      case 16: return IPAddress(bytes.loadUnaligned(as: in6_addr.self)).description
      default: return nil
      }
    }
  }

  private func pin(of certificate: Object) -> String {
    guard let key = openSSL.publicKey(certificate) else { return "" }
    var encoded = [UInt8](repeating: 0, count: max(1, Int(openSSL.encodeKey(key, nil))))
    let count = encoded.withUnsafeMutableBytes { buffer in
      var position = buffer.baseAddress
      return Int(openSSL.encodeKey(key, &position))
    }
    var hash = [UInt8](repeating: 0, count: 32)
    return count > 0 && openSSL.sha256(encoded, count, &hash) != nil ? Data(hash).base64EncodedString() : ""
  }
}
