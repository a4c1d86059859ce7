internal import CCurl
import EndpointCore

/// The TLS library that libcurl uses.
package struct TLSBackend: Sendable {
  static let current: TLSBackend = {
    _ = try? CurlLibrary.start()
    return TLSBackend(
      curl_version_info(CURLVERSION_FIRST).pointee.ssl_version.map { String(cString: $0) } ?? "")
  }()

  private let name: String

  /// Takes text such as "OpenSSL/3.0.2". A libcurl with several backends puts the unused ones in brackets.
  package init(_ version: String) {
    let inUse = version.split(separator: " ").first { !$0.hasPrefix("(") && !$0.hasSuffix(")") }
    name = String(inUse?.prefix { $0 != "/" } ?? "no TLS library")
  }

  /// Whether it has OpenSSL's own functions and constants.
  package var isOpenSSL: Bool { name == "OpenSSL" || name == "quictls" }

  /// Other backends accept some options and then ignore them.
  package func requireSupport(for tls: TLSOptions) throws(TransportError) {
    if tls.recordsDetails == true && (!isOpenSSL || CertificateReader.loaded == nil) {
      throw .tls(
        .unsupportedOption,
        "TLSOptions.recordsDetails needs a shared libcurl that uses OpenSSL, and this one uses \(name)")
    }
    guard !isOpenSSL, !["LibreSSL", "BoringSSL", "AWS-LC"].contains(name) else { return }
    let atRisk = [
      ("identity", tls.identity != nil && tls.identity != .anonymous),
      ("ciphers", tls.ciphers?.isEmpty == false),
      ("tls13Ciphers", tls.tls13Ciphers?.isEmpty == false), ("curves", tls.curves?.isEmpty == false),
      ("revocationList", tls.revocationList != nil && name != "GnuTLS"),
    ]
    guard let (option, _) = atRisk.first(where: \.1) else { return }
    throw .tls(
      .unsupportedOption,
      "TLSOptions.\(option) would be ignored, as this libcurl uses \(name). Link one that uses OpenSSL, such as libcurl4-openssl-dev."
    )
  }
}
