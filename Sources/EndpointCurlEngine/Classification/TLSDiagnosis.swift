internal import CCurl
import EndpointCore

/// Tells which TLS check failed.
///
/// Often libcurl's text is all there is to go by. It may hold a host's name, which has no spaces, so only
/// phrases are looked for.
enum TLSDiagnosis {
  /// More than this from the server means that it got as far as its certificate.
  private static let serverHelloBytes: Int = 400
  private static let alertPrefixes: [String] = [
    "sslv3 alert ", "tlsv1 alert ", "tlsv13 alert ", "tls alert ",
  ]

  /// Nil if TLS rejected nothing, as when the connection merely broke in the handshake.
  static func failure(code: CURLcode, detail: String, _ facts: FailureFacts) -> TransportError.TLSFailure? {
    let text = detail.lowercased()
    if facts.didRefuseCertificate { return verificationFailure(result: facts.verifyResult, text: "") }
    if let alert = facts.receivedAlert, isAboutOurCertificate(alert) { return .clientCertificateRefused }
    switch code {
    case CURLE_PEER_FAILED_VERIFICATION: return verificationFailure(result: facts.verifyResult, text: text)
    case CURLE_SSL_PINNEDPUBKEYNOTMATCH: return .pin
    case CURLE_SSL_INVALIDCERTSTATUS: return .revocation
    case CURLE_SSL_CERTPROBLEM, CURLE_SSL_CACERT_BADFILE, CURLE_SSL_CRL_BADFILE: return .unreadableFile
    case CURLE_SSL_CIPHER: return .unsupportedOption
    case CURLE_SSL_CLIENTCERT: return .clientCertificateRefused
    default: break
    }
    guard facts.stage != .receiving else { return nil }
    if ["protocol version", "unsupported protocol", "no protocols available"].contains(where: text.contains),
      code != CURLE_UNSUPPORTED_PROTOCOL
    {
      return .version
    }
    if let alert = alertPrefixes.lazy.compactMap({ text.firstRange(of: $0) }).first {
      let name = text[alert.upperBound...]
      // TLS 1.2 has no alert for a missing certificate, but the general one then comes late.
      let isLate = !facts.peerCertificates.isEmpty || facts.handshakeBytes > serverHelloBytes
      let isLateFailure = name.hasPrefix("handshake failure") && isLate
      let namesCertificate = ["certificate", "unknown ca", "access denied", "decrypt error"].contains(
        where: name.contains)
      return isLateFailure || namesCertificate ? .clientCertificateRefused : .handshake
    }
    // The last three are curl's words for a call on the socket that failed, whatever the cause.
    let isBrokenConnection = [
      "ssl_error_syscall in", "ssl_error_zero_return in", "reset by peer", "unexpected eof", "broken pipe",
      "timed out", "connection closed", "non-properly terminated", "failed with errno", "send failure",
      "recv failure",
    ].contains(where: text.contains)
    return code == CURLE_SSL_CONNECT_ERROR && !isBrokenConnection ? .handshake : nil
  }

  /// From `bad_certificate` to `certificate_unknown`, `unknown_ca`, `access_denied`, `decrypt_error` and
  /// `certificate_required` (RFC 8446 §6).
  static func isAboutOurCertificate(_ alert: Int) -> Bool {
    [42, 43, 44, 45, 46, 48, 49, 51, 116].contains(alert)
  }

  /// The numbers are OpenSSL's `X509_V_ERR` values. Curl checks the name itself, and leaves 0 or 1 then.
  private static func verificationFailure(result: Int, text: String) -> TransportError.TLSFailure {
    // This text quotes the certificate's own name, which may be anything, so it goes first.
    if ["subject name", "common name", "target host"].contains(where: text.contains) { return .wrongHost }
    let revocationPhrases = ["certificate crl", "crl has", "crl is", "crl signature", "certificate revoked"]
    if [3, 8, 11, 12, 23].contains(result) || revocationPhrases.contains(where: text.contains) {
      return .revocation
    }
    let isExpired =
      [9, 10].contains(result) || ["has expired", "not yet valid"].contains(where: text.contains)
    return isExpired ? .expired : .untrusted
  }

  /// What the server presented, as far as it bears on the failure.
  static func evidence(of failure: TransportError.TLSFailure, in chain: [TLSDetails.Certificate]) -> String? {
    guard let leaf = chain.first else { return nil }
    switch failure {
    case .pin: return "Its pin is \(leaf.pin)."
    case .expired:
      return chain.first { $0.notAfter < .now || .now < $0.notBefore }.map {
        "That of \($0.label) is \($0.validityText)."
      }
        ?? "The server's own are valid, so look at the trusted authority's dates."
    case .untrusted: return "It was issued by \(leaf.issuer.printable)."
    default: return nil
    }
  }

  /// Nil for a failure that comes of the options for the server.
  static func adviceForProxy(on failure: TransportError.TLSFailure) -> String? {
    switch failure {
    case .untrusted: "Its certificate is untrusted: add the authority to the proxy's own trust."
    case .wrongHost: "Its certificate is for another host: use that name in the proxy's URL."
    case .clientCertificateRefused: "It wants a client certificate, and a proxy is never shown one."
    case .expired, .handshake: advice(for: failure)
    default: nil
    }
  }

  static func advice(for failure: TransportError.TLSFailure) -> String {
    switch failure {
    case .expired: "The certificate is expired or not valid yet: renew it, or check this machine's clock."
    case .wrongHost:
      "The certificate is for another host: use its name in the URL, with connectTo if need be."
    case .untrusted: "The certificate is untrusted: add its authority to TLSOptions.trust."
    case .revocation:
      "The certificate is revoked, or its revocation list or stapled status is missing or stale."
    case .pin: "The server's key matches none of TLSOptions.pins."
    case .version: "The server speaks no TLS version between minimumVersion and maximumVersion."
    case .clientCertificateRefused:
      "The server wants a client certificate, or refused ours: check TLSOptions.identity."
    case .unreadableFile:
      "A TLS file is unreadable: check it, its password, and that the key is the certificate's."
    case .unsupportedOption: "Check the names of the ciphers and curves."
    default: "Check that the port speaks TLS, and that the two sides share a cipher and a curve."
    }
  }
}
