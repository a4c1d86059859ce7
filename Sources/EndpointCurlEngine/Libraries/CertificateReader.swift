import EndpointCore
import Foundation

/// Describes certificates and handshakes with libcurl's own OpenSSL.
struct CertificateReader: Sendable {
  typealias Object = OpenSSL.Object
  private typealias Getter = @convention(c) (Object) -> Object?

  /// OpenSSL's `GEN` values.
  private enum NameKind {
    static let texts: [Int32] = [1, 2, 6]
    static let address: Int32 = 7
  }

  /// Nil where OpenSSL is out of reach.
  static let loaded: CertificateReader? = OpenSSL.loaded.flatMap { try? CertificateReader($0) }
  private static let maxChainLength: Int32 = 16
  private static let maxNames: Int32 = 1000
  private static let maxTextBytes: Int = 1024
  /// `XN_FLAG_RFC2253`, without the escaping of other scripts.
  private static let nameFormat: UInt = 0x111_0313
  private static let alternativeNamesID: Int32 = 85
  private static let tls13: Int32 = 0x304

  private let openSSL: OpenSSL
  private let subject: Getter
  private let issuer: Getter
  private let notBefore: Getter
  private let notAfter: Getter
  private let nextUpdate: Getter
  private let publicKey: Getter
  private let peerChain: Getter
  private let peerCertificate: Getter
  private let currentCipher: Getter
  private let pendingCipher: Getter
  private let cipherName: @convention(c) (Object) -> UnsafePointer<CChar>?
  private let version: @convention(c) (Object) -> Int32
  private let memoryMethod: @convention(c) () -> Object?
  private let newStream: @convention(c) (Object?) -> Object?
  private let readStream: @convention(c) (Object, UnsafeMutableRawPointer?, Int32) -> Int32
  private let freeStream: OpenSSL.Destructor
  private let printName:
    @convention(c) (_ stream: Object, _ name: Object, _ indent: Int32, _ flags: UInt) -> Int32
  private let splitTime: @convention(c) (Object, UnsafeMutablePointer<tm>) -> Int32
  private let decodeExtension: @convention(c) (Object, Int32, Object?, Object?) -> Object?
  private let nameValue: @convention(c) (Object, UnsafeMutablePointer<Int32>) -> Object?
  private let freeNames: OpenSSL.Destructor
  private let stringBytes: @convention(c) (Object) -> UnsafePointer<UInt8>?
  private let stringLength: @convention(c) (Object) -> Int32
  private let listCount: @convention(c) (Object) -> Int32
  private let listItem: @convention(c) (Object, Int32) -> Object?
  private let encodeKey: @convention(c) (Object, UnsafeMutablePointer<UnsafeMutableRawPointer?>?) -> Int32
  private let sha256: @convention(c) (UnsafeRawPointer, Int, UnsafeMutableRawPointer) -> Object?

  private init(_ openSSL: OpenSSL) throws(LoadedLibraries.MissingFunction) {
    self.openSSL = openSSL
    subject = try LoadedLibraries.function("X509_get_subject_name")
    issuer = try LoadedLibraries.function("X509_get_issuer_name")
    notBefore = try LoadedLibraries.function("X509_get0_notBefore")
    notAfter = try LoadedLibraries.function("X509_get0_notAfter")
    nextUpdate = try LoadedLibraries.function("X509_CRL_get0_nextUpdate")
    publicKey = try LoadedLibraries.function("X509_get_X509_PUBKEY")
    peerChain = try LoadedLibraries.function("SSL_get_peer_cert_chain")
    // OpenSSL 3 renamed it.
    peerCertificate =
      if let new: Getter = try? LoadedLibraries.function("SSL_get1_peer_certificate") { new } else {
        try LoadedLibraries.function("SSL_get_peer_certificate")
      }
    currentCipher = try LoadedLibraries.function("SSL_get_current_cipher")
    pendingCipher = try LoadedLibraries.function("SSL_get_pending_cipher")
    cipherName = try LoadedLibraries.function("SSL_CIPHER_get_name")
    version = try LoadedLibraries.function("SSL_version")
    memoryMethod = try LoadedLibraries.function("BIO_s_mem")
    newStream = try LoadedLibraries.function("BIO_new")
    readStream = try LoadedLibraries.function("BIO_read")
    freeStream = try LoadedLibraries.function("BIO_free_all")
    printName = try LoadedLibraries.function("X509_NAME_print_ex")
    splitTime = try LoadedLibraries.function("ASN1_TIME_to_tm")
    decodeExtension = try LoadedLibraries.function("X509_get_ext_d2i")
    nameValue = try LoadedLibraries.function("GENERAL_NAME_get0_value")
    freeNames = try LoadedLibraries.function("GENERAL_NAMES_free")
    stringBytes = try LoadedLibraries.function("ASN1_STRING_get0_data")
    stringLength = try LoadedLibraries.function("ASN1_STRING_length")
    listCount = try LoadedLibraries.function("OPENSSL_sk_num")
    listItem = try LoadedLibraries.function("OPENSSL_sk_value")
    encodeKey = try LoadedLibraries.function("i2d_X509_PUBKEY")
    sha256 = try LoadedLibraries.function("SHA256")
  }

  /// Nil until the server has chosen a cipher. A resumed session may have kept only the leaf.
  func details(of session: Object) -> TLSDetails? {
    guard let cipher = (currentCipher(session) ?? pendingCipher(session)).flatMap(cipherName) else {
      return nil
    }
    var chain = items(of: peerChain(session), atMost: Self.maxChainLength).map(describe)
    if chain.isEmpty, let leaf = peerCertificate(session) {
      chain = [describe(leaf)]
      openSSL.freeCertificate(leaf)
    }
    return TLSDetails(
      version: version(session) >= Self.tls13 ? .v1_3 : .v1_2, cipher: String(cString: cipher),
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
    return date(nextUpdate(list))
  }

  func describe(_ certificate: Object) -> TLSDetails.Certificate {
    TLSDetails.Certificate(
      subject: text(ofName: subject(certificate)), issuer: text(ofName: issuer(certificate)),
      names: names(in: certificate),
      notBefore: date(notBefore(certificate)) ?? .distantPast,
      notAfter: date(notAfter(certificate)) ?? .distantPast,
      pin: pin(of: certificate))
  }

  private func items(of list: Object?, atMost limit: Int32) -> [Object] {
    list.map { list in (0..<max(0, min(listCount(list), limit))).compactMap { listItem(list, $0) } } ?? []
  }

  private func text(ofName name: Object?) -> String {
    guard let name, let stream = newStream(memoryMethod()) else { return "" }
    defer { freeStream(stream) }
    _ = printName(stream, name, 0, Self.nameFormat)
    var bytes = [UInt8](repeating: 0, count: Self.maxTextBytes)
    let count = readStream(stream, &bytes, Int32(Self.maxTextBytes))
    return String(bytes: bytes.prefix(max(0, Int(count)))).printable(limit: Self.maxTextBytes)
  }

  private func date(_ time: Object?) -> Date? {
    var parts = tm()
    guard let time, splitTime(time, &parts) == 1 else { return nil }
    return Date(timeIntervalSince1970: Double(timegm(&parts)))
  }

  private func names(in certificate: Object) -> [String] {
    guard let list = decodeExtension(certificate, Self.alternativeNamesID, nil, nil) else { return [] }
    defer { freeNames(list) }
    return items(of: list, atMost: Self.maxNames).compactMap { name in
      var kind: Int32 = -1
      guard let value = nameValue(name, &kind), NameKind.texts.contains(kind) || kind == NameKind.address
      else { return nil }
      let bytes = UnsafeRawBufferPointer(start: stringBytes(value), count: Int(stringLength(value)))
      guard kind == NameKind.address else { return String(bytes: bytes).printable(limit: Self.maxTextBytes) }
      switch bytes.count {
      case 4: return IPAddress(ipv4: UInt32(bigEndian: bytes.loadUnaligned(as: UInt32.self))).description
      case 16: return IPAddress(bytes.loadUnaligned(as: in6_addr.self)).description
      default: return nil
      }
    }
  }

  private func pin(of certificate: Object) -> String {
    guard let key = publicKey(certificate) else { return "" }
    var encoded = [UInt8](repeating: 0, count: max(1, Int(encodeKey(key, nil))))
    let count = encoded.withUnsafeMutableBytes { buffer in
      var position = buffer.baseAddress
      return Int(encodeKey(key, &position))
    }
    var hash = [UInt8](repeating: 0, count: 32)
    return count > 0 && sha256(encoded, count, &hash) != nil ? Data(hash).base64EncodedString() : ""
  }
}
