internal import CLinux
import EndpointCore
import Foundation

/// A snapshot of trust or of an identity. Curl only ever sees snapshots, never the files they came from.
final class TLSFileSnapshot: Sendable {
  enum Source: Hashable, Sendable {
    case trust([TLSOptions.Trust.Source], revocationList: String?)
    case identity(TLSOptions.Identity)
  }

  /// The certificate chain, the PKCS#12 bundle, or the authorities as text. Empty for a trust that has a `store`.
  let primary: Data
  /// The revocation list or the key.
  let secondary: Data?
  /// Empty for an identity.
  let authorities: [PEMBlock]
  /// The form of an identity's password that opens it.
  let password: String
  /// An identity's own certificate, where OpenSSL can describe it.
  let certificate: TLSDetails.Certificate?
  /// A trust in parsed form. Nil where OpenSSL is out of reach, and curl must load the files below.
  let store: TrustStore?
  /// A trust's bytes as files in memory.
  let primaryFile: OpenFile?
  let secondaryFile: OpenFile?

  init(
    primary: Data, secondary: Data?, authorities: [PEMBlock] = [], password: String = "",
    certificate: TLSDetails.Certificate? = nil,
    store: TrustStore? = nil, makesFiles: Bool = false
  ) {
    self.primary = primary
    self.secondary = secondary
    self.authorities = authorities
    self.password = password
    self.certificate = certificate
    self.store = store
    primaryFile = makesFiles ? Self.memoryFile(primary) : nil
    secondaryFile = makesFiles ? secondary.flatMap(Self.memoryFile) : nil
  }

  func hasSameBytes(as other: TLSFileSnapshot?) -> Bool {
    primary == other?.primary && secondary == other?.secondary && authorities == other?.authorities
  }

  private static func memoryFile(_ data: Data) -> OpenFile? {
    let descriptor = memfd_create("endpoint-trust", EP_MFD_CLOEXEC)
    guard descriptor >= 0 else { return nil }
    let file = OpenFile(owning: descriptor, name: "the trust store")
    return (try? file.write(data, at: 0)) != nil && access(file.procPath, R_OK) == 0 ? file : nil
  }
}
