import EndpointCore

/// What a transport remembers of the certificates that it has met, and of what it has warned of.
final class TLSRecords {
  private static let maxChains: Int = 1024
  private let time: TimeSource
  private var keyLogWarning: String?
  private var expiry: ExpiryWarnings = ExpiryWarnings()
  private var chains: [TLSDetails.Certificate: [TLSDetails.Certificate]] = [:]

  init(time: TimeSource, environment: [String: String]) {
    self.time = time
    keyLogWarning = environment["SSLKEYLOGFILE"].flatMap { path in
      path.isEmpty
        ? nil
        : "SSLKEYLOGFILE is set, so libcurl writes the keys of every TLS connection to \(path.printable): whoever reads that file can decrypt the traffic"
    }
  }

  /// It is given once.
  func takeKeyLogWarning() -> String? { keyLogWarning.take() }

  func expiryWarning(for certificate: TLSDetails.Certificate?, of owner: ExpiryWarnings.Owner) -> String? {
    certificate.flatMap { expiry.warning(for: $0, of: owner, at: time.date) }
  }

  /// Some libcurls store a session without its chain, so a resumed one gets the chain last seen with its leaf.
  func completing(_ details: TLSDetails, isResumed: Bool) -> TLSDetails {
    guard let leaf = details.certificates.first else { return details }
    guard !isResumed else {
      return chains[leaf].map {
        TLSDetails(version: details.version, cipher: details.cipher, certificates: $0)
      } ?? details
    }
    if chains.count >= Self.maxChains && chains[leaf] == nil { _ = chains.popFirst() }
    chains[leaf] = details.certificates.count > 1 ? details.certificates : nil
    return details
  }
}
