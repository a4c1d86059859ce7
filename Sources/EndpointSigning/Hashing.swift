internal import CCrypto
import EndpointCore
import Foundation

/// SHA-256 by OpenSSL, over bytes that come in pieces.
final class BodyHash {
  private let context: OpaquePointer? = EVP_MD_CTX_new()
  private var isWorking: Bool

  init() { isWorking = context != nil && EVP_DigestInit_ex(context, EVP_sha256(), nil) == 1 }

  deinit { EVP_MD_CTX_free(context) }

  static func hex(of data: Data) throws(TransportError) -> String {
    let hash = BodyHash()
    hash.update(with: data)
    return try hash.finish()
  }

  func update(with data: Data) {
    isWorking = isWorking && data.withUnsafeBytes { EVP_DigestUpdate(context, $0.baseAddress, $0.count) } == 1
  }

  func finish() throws(TransportError) -> String {
    var hash = [UInt8](repeating: 0, count: 32)
    guard isWorking, EVP_DigestFinal_ex(context, &hash, nil) == 1 else { throw .hashingFailed }
    return hash.hex
  }
}

func hmac(_ text: String, key: [UInt8]) throws(TransportError) -> [UInt8] {
  var code = [UInt8](repeating: 0, count: 32)
  let bytes = Array(text.utf8)
  guard HMAC(EVP_sha256(), key, Int32(clamping: key.count), bytes, bytes.count, &code, nil) != nil else {
    throw .hashingFailed
  }
  return code
}

extension TransportError {
  fileprivate static var hashingFailed: TransportError {
    TransportError(kind: .resources, message: "OpenSSL could not compute SHA-256", requestWasSent: false)
  }
}
