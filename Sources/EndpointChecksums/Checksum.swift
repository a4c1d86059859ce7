internal import CCrypto
import EndpointCore

/// Verifies a download against a hash, computed by OpenSSL while the bytes arrive.
public struct Checksum: DownloadVerifier {
  fileprivate let algorithm: String
  fileprivate let expected: String

  /// Starts hashing. Throws if the expected hash is not hexadecimal of the right length.
  public func makeCheck() throws -> any DownloadCheck { try Digest(self) }
}

extension DownloadVerifier where Self == Checksum {
  /// A SHA-256 hash in hexadecimal, in either letter case.
  public static func sha256(_ hex: String) -> Checksum { Checksum(algorithm: "sha256", expected: hex) }
  /// A SHA-512 hash in hexadecimal, in either letter case.
  public static func sha512(_ hex: String) -> Checksum { Checksum(algorithm: "sha512", expected: hex) }
}

private struct ChecksumFailure: Error, CustomStringConvertible {
  let description: String
}

private final class Digest: DownloadCheck {
  private let algorithm: String
  private let expected: String
  private let context: OpaquePointer?
  private var isWorking: Bool

  init(_ checksum: Checksum) throws {
    algorithm = checksum.algorithm
    // Takes a line of `sha256sum` and a registry's `sha256:…` too.
    let word = checksum.expected.lowercased().split { $0.isWhitespace || $0 == "\u{FEFF}" }.first ?? ""
    expected = String(word.trimmingPrefix(algorithm + ":"))
    context = EVP_MD_CTX_new()
    isWorking = context != nil && EVP_DigestInit_ex(context, EVP_get_digestbyname(algorithm), nil) == 1
    let digits = algorithm == "sha256" ? 64 : 128
    guard expected.utf8.count == digits, expected.utf8.allSatisfy({ $0.hexValue != nil }) else {
      throw ChecksumFailure(description: "the \(algorithm) checksum must be \(digits) hexadecimal digits")
    }
  }

  deinit { EVP_MD_CTX_free(context) }

  func update(with bytes: UnsafeRawBufferPointer) {
    isWorking = isWorking && EVP_DigestUpdate(context, bytes.baseAddress, bytes.count) == 1
  }

  func finish() throws {
    var hash = [UInt8](repeating: 0, count: Int(EVP_MAX_MD_SIZE))
    var count: UInt32 = 0
    guard isWorking, EVP_DigestFinal_ex(context, &hash, &count) == 1 else {
      throw ChecksumFailure(description: "OpenSSL could not compute \(algorithm)")
    }
    let actual = hash.prefix(Int(count)).map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined()
    guard actual == expected else {
      throw ChecksumFailure(description: "its \(algorithm) is \(actual), not \(expected)")
    }
  }
}
