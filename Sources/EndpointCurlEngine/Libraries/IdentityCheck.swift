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

  /// Nil where OpenSSL is out of reach. libcurl then finds any fault, on connecting.
  static let loaded: IdentityCheck? = OpenSSL.loaded.map(IdentityCheck.init)

  let openSSL: OpenSSL

  /// Which of the certificates is the key's, if any is.
  func indexOfCertificate(for block: PEMBlock, password: String, in chain: [PEMBlock]) throws(Fault) -> Int? {
    openSSL.clearErrors()
    defer { openSSL.clearErrors() }
    let key = block.text.withUnsafeBytes { text -> Object? in
      guard let stream = openSSL.newStreamOfBytes(text.baseAddress, Int32(clamping: text.count)) else {
        return nil
      }
      defer { openSSL.freeStream(stream) }
      return openSSL.readKey(stream, nil, nil, password)
    }
    guard let key else {
      throw !block.isEncrypted ? .damaged : lacksCipher(for: block) ? .legacyCipher : .wrongPassword
    }
    defer { openSSL.freeKey(key) }
    return chain.firstIndex { block in
      guard let certificate = block.contents.decoded(by: openSSL.decodeCertificate) else { return false }
      defer { openSSL.freeCertificate(certificate) }
      return openSSL.keyFits(certificate, key) == 1
    }
  }

  /// Reads the certificate of a PKCS#12 bundle. Nil unless it has one, and a key.
  func readCertificate<Value>(inBundle data: Data, password: String, by read: (OpenSSL.Object) -> Value)
    throws(Fault) -> Value?
  {
    openSSL.clearErrors()
    defer { openSSL.clearErrors() }
    guard let bundle = data.decoded(by: openSSL.decodeBundle) else { throw .damaged }
    defer { openSSL.freeBundle(bundle) }
    var key: Object?
    var certificate: Object?
    guard openSSL.openBundle(bundle, password, &key, &certificate, nil) == 1 else {
      let isUnsupported = takeReasons().contains("unsupported")
      let isPasswordRight =
        openSSL.verifyBundle(bundle, password, -1) == 1
        || (password.isEmpty && openSSL.verifyBundle(bundle, nil, 0) == 1)
      throw !isPasswordRight ? .wrongPassword : isUnsupported ? .legacyCipher : .damaged
    }
    defer {
      key.map(openSSL.freeKey)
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
    sequence(first: openSSL.nextError()) { _ in openSSL.nextError() }.prefix { $0 != 0 }.compactMap {
      openSSL.reasonOfError($0).map { String(cString: $0) }
    }
  }
}
