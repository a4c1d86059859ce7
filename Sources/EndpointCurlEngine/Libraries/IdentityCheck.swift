import EndpointCore
import Foundation

/// Opens a client's key with libcurl's own OpenSSL, to say what is wrong with it. libcurl only says that something is.
struct IdentityCheck: Sendable {
  enum Fault: Error {
    case wrongPassword
    /// It is encrypted with an algorithm that OpenSSL 3 keeps in its legacy provider, such as RC2.
    case legacyCipher
    case damaged
  }

  private typealias Object = OpenSSL.Object
  private typealias Result = UnsafeMutablePointer<Object?>

  /// Nil where OpenSSL is out of reach. libcurl then finds any fault, on connecting.
  static let loaded: IdentityCheck? = OpenSSL.loaded.flatMap { try? IdentityCheck($0) }

  private let openSSL: OpenSSL
  private let newStream: @convention(c) (UnsafeRawPointer?, Int32) -> Object?
  private let freeStream: OpenSSL.Destructor
  private let readKey:
    @convention(c) (_ stream: Object, Object?, Object?, _ password: UnsafePointer<CChar>) -> Object?
  private let freeKey: OpenSSL.Destructor
  private let keyFits: @convention(c) (_ certificate: Object, _ key: Object) -> Int32
  private let decodeBundle: OpenSSL.Decoder
  private let verifyBundle: @convention(c) (Object, _ password: UnsafePointer<CChar>?, Int32) -> Int32
  private let openBundle:
    @convention(c) (Object, _ password: UnsafePointer<CChar>, _ key: Result, _ certificate: Result, Object?)
      -> Int32
  private let freeBundle: OpenSSL.Destructor
  private let nextError: @convention(c) () -> UInt
  private let reasonOfError: @convention(c) (UInt) -> UnsafePointer<CChar>?

  private init(_ openSSL: OpenSSL) throws(LoadedLibraries.MissingFunction) {
    self.openSSL = openSSL
    newStream = try LoadedLibraries.function("BIO_new_mem_buf")
    freeStream = try LoadedLibraries.function("BIO_free_all")
    readKey = try LoadedLibraries.function("PEM_read_bio_PrivateKey")
    freeKey = try LoadedLibraries.function("EVP_PKEY_free")
    keyFits = try LoadedLibraries.function("X509_check_private_key")
    decodeBundle = try LoadedLibraries.function("d2i_PKCS12")
    verifyBundle = try LoadedLibraries.function("PKCS12_verify_mac")
    openBundle = try LoadedLibraries.function("PKCS12_parse")
    freeBundle = try LoadedLibraries.function("PKCS12_free")
    nextError = try LoadedLibraries.function("ERR_get_error")
    reasonOfError = try LoadedLibraries.function("ERR_reason_error_string")
  }

  /// Which of the certificates is the key's, if any is.
  func indexOfCertificate(for block: PEMBlock, password: String, in chain: [PEMBlock]) throws(Fault) -> Int? {
    openSSL.clearErrors()
    defer { openSSL.clearErrors() }
    let key = block.text.withUnsafeBytes { text -> Object? in
      guard let stream = newStream(text.baseAddress, Int32(clamping: text.count)) else { return nil }
      defer { freeStream(stream) }
      return readKey(stream, nil, nil, password)
    }
    guard let key else {
      throw !block.isEncrypted ? .damaged : lacksCipher(for: block) ? .legacyCipher : .wrongPassword
    }
    defer { freeKey(key) }
    return chain.firstIndex { block in
      guard let certificate = block.contents.decoded(by: openSSL.decodeCertificate) else { return false }
      defer { openSSL.freeCertificate(certificate) }
      return keyFits(certificate, key) == 1
    }
  }

  /// Reads the certificate of a PKCS#12 bundle. Nil unless it has one, and a key.
  func readCertificate<Value>(inBundle data: Data, password: String, by read: (OpenSSL.Object) -> Value)
    throws(Fault) -> Value?
  {
    openSSL.clearErrors()
    defer { openSSL.clearErrors() }
    guard let bundle = data.decoded(by: decodeBundle) else { throw .damaged }
    defer { freeBundle(bundle) }
    var key: Object?
    var certificate: Object?
    guard openBundle(bundle, password, &key, &certificate, nil) == 1 else {
      let isUnsupported = takeReasons().contains("unsupported")
      let isPasswordRight =
        verifyBundle(bundle, password, -1) == 1 || (password.isEmpty && verifyBundle(bundle, nil, 0) == 1)
      throw !isPasswordRight ? .wrongPassword : isUnsupported ? .legacyCipher : .damaged
    }
    defer {
      key.map(freeKey)
      certificate.map(openSSL.freeCertificate)
    }
    return key == nil ? nil : certificate.map(read)
  }

  /// OpenSSL gives "unsupported" for a wrong password too, so the algorithm is looked for by its name or number.
  private func lacksCipher(for key: PEMBlock) -> Bool {
    let pkcs: [UInt8] = [0x2A, 0x86, 0x48, 0x86, 0xF7, 0x0D, 0x01]
    let withDESOrRC2: [[UInt8]] = [1, 3, 4, 6, 10, 11].map { pkcs + [0x05, $0] }
    let withRC4OrRC2: [[UInt8]] = [1, 2, 5, 6].map { pkcs + [0x0C, 0x01, $0] }
    let header = String(bytes: key.text.prefix(120))
    return ["DES-CBC,", "RC2-", "BF-"].contains { header.contains("DEK-Info: " + $0) }
      || (withDESOrRC2 + withRC4OrRC2).contains { key.contents.prefix(24).firstRange(of: $0) != nil }
  }

  private func takeReasons() -> [String] {
    sequence(first: nextError()) { _ in self.nextError() }.prefix { $0 != 0 }.compactMap {
      reasonOfError($0).map { String(cString: $0) }
    }
  }
}
