import EndpointCore

/// An `SSL_CTX` that is given settings to see whether OpenSSL takes them, under the system's policy.
final class TrialContext {
  /// `SSL_CTRL_SET_GROUPS_LIST`.
  private static let setGroups: Int32 = 92
  private let openSSL: OpenSSL
  private let context: OpenSSL.Object

  /// Nil where OpenSSL is out of reach.
  init?() {
    guard let openSSL = OpenSSL.loaded, let context = openSSL.newContext(openSSL.clientMethod()) else {
      return nil
    }
    self.openSSL = openSSL
    self.context = context
  }

  deinit {
    openSSL.freeContext(context)
    openSSL.clearErrors()
  }

  func acceptsCiphers(_ list: String) -> Bool { openSSL.setCiphers(context, list) == 1 }

  func acceptsTLS13Ciphers(_ list: String) -> Bool { openSSL.setTLS13Ciphers(context, list) == 1 }

  func acceptsCurves(_ list: String) -> Bool { openSSL.controlContext(context, Self.setGroups, 0, list) == 1 }

  func accepts(certificate block: PEMBlock) -> Bool {
    guard let certificate = block.contents.decoded(by: openSSL.decodeCertificate) else { return false }
    defer { openSSL.freeCertificate(certificate) }
    return openSSL.useCertificate(context, certificate) == 1
  }
}
