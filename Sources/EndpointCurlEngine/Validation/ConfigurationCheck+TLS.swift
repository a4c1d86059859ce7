import EndpointCore
import Foundation

extension ConfigurationCheck {
  mutating func checkHandshake() {
    let tls = options.tls
    for pin in tls.pins ?? [] { tryAlone("tls.pins") { $0.tls.pins = [pin] } }
    tryAlone("tls.maximumVersion") {
      $0.tls.minimumVersion = tls.minimumVersion
      $0.tls.maximumVersion = tls.maximumVersion
    }
    tryAlone("tls.requiresOCSPStapling", \.tls.requiresOCSPStapling)
    tryAlone("tls.recordsDetails", \.tls.recordsDetails)
    checkNames("tls.ciphers", \.tls.ciphers, by: TrialContext.acceptsCiphers)
    checkNames("tls.tls13Ciphers", \.tls.tls13Ciphers, by: TrialContext.acceptsTLS13Ciphers)
    checkNames("tls.curves", \.tls.curves, by: TrialContext.acceptsCurves)
  }

  /// libcurl passes these to OpenSSL only on connecting.
  private mutating func checkNames(
    _ setting: String, _ path: WritableKeyPath<TransferOptions, [String]?>,
    by accepts: (TrialContext) -> (String) -> Bool
  ) {
    guard tryAlone(setting, path), let names = options[keyPath: path], !names.isEmpty,
      let context = TrialContext()
    else { return }
    // A name with an operator, such as `!aNULL`, selects nothing by itself.
    let unknown = names.filter { $0.utf8.first?.isLetter == true && !accepts(context)($0) }
    let message =
      "this OpenSSL does not offer \((unknown.isEmpty ? names : unknown).joined(separator: ", ").printable)"
    if !accepts(context)(names.joined(separator: ":")) {
      report(setting, message)
    } else if !unknown.isEmpty {
      warn("\(setting): \(message), so only the others are used")
    }
  }

  mutating func checkFiles() {
    let tls = options.tls
    // A transport for a unix socket rarely speaks TLS, and its image may have no authorities.
    if tls.trust != nil || options.unixSocket == nil { checkTrust(tls.trust ?? .system, named: "tls.trust") }
    if let server = try? ProxyServer(chosenBy: options.proxy), server.origin.isSecure {
      checkTrust(server.trust, named: "proxy.trust")
    }
    if let list = tls.revocationList { checkRevocationList(list) }
    if let identity = tls.identity, identity != .anonymous { checkIdentity(identity) }
  }

  mutating func checkTrust(_ trust: TLSOptions.Trust, named setting: String) {
    guard case .verify(let sources) = trust.policy else { return }
    var lapses: [String] = []
    for source in sources {
      let reader = TLSFileReader(source: .trust([source], revocationList: nil), environment: environment)
      let result = Result { () throws(TransportError) in try reader.read(replacing: nil) }
      switch result {
      case .failure(let error)
      where source == .system && sources.count > 1 && error.message == TLSFileReader.noTrust.message:
        warn("\(setting): the system has no trusted certificates, so only the others are used")
      case .failure(let error): report(setting, error.message)
      case .success(let snapshot):
        if source != .system, let lapse = lapse(ofAuthorities: snapshot) { lapses.append(lapse) }
      }
    }
    if lapses.count == sources.count, let first = lapses.first {
      return report(setting, "no authority in it is valid: \(first)")
    }
    for lapse in lapses { warn("\(setting): \(lapse)") }
  }

  /// Nil if any is valid, as a bundle may keep an old authority beside its successor.
  private func lapse(ofAuthorities snapshot: TLSFileSnapshot) -> String? {
    let faults = snapshot.authorities.map { CertificateReader.loaded?.describe($0).flatMap(fault) }
    return faults.contains(nil) ? nil : faults.first ?? nil
  }

  private mutating func checkRevocationList(_ path: String) {
    let setting = "tls.revocationList"
    tryAlone(setting) { [options] in
      $0.tls.revocationList = path
      $0.tls.trust = options.tls.trust
    }
    let reader = TLSFileReader(source: .trust([], revocationList: path), environment: environment)
    for list in attempt(setting, { () throws(TransportError) in try reader.revocationLists(in: path) }) ?? []
    {
      guard let expiry = CertificateReader.loaded?.expiry(ofRevocationList: list.block), expiry < time.date
      else { continue }
      report(setting, "a list in \(list.source.name) went stale at \(expiry.readableText). Fetch a new one.")
    }
  }

  private mutating func checkIdentity(_ identity: TLSOptions.Identity) {
    let setting = "tls.identity"
    tryAlone(setting, \.tls.identity)
    let reader = TLSFileReader(source: .identity(identity), environment: environment)
    let snapshot = attempt(setting) { () throws(TransportError) in try reader.read(replacing: nil) }
    var own = snapshot?.certificate
    let inputs = reader.identityInputs(identity)
    if inputs.count == 2 {
      // Each file may have a fault of its own, which the reading of the pair does not get to.
      let chain = attempt(setting) { () throws(TransportError) in try reader.certificates(in: inputs[0]) }
      attempt(setting) { () throws(TransportError) in try reader.bytes(of: inputs[1]) }
      let described = (chain ?? []).compactMap { CertificateReader.loaded?.describe($0) }
      own = own ?? described.first
      let issuers = described.filter { $0.subject == own?.issuer && $0.subject != $0.issuer }.map(fault)
      if !issuers.contains(nil), case let message?? = issuers.first { report(setting, message) }
    }
    if let message = own.flatMap(fault) {
      report(setting, message)
    } else {
      certificate = snapshot?.certificate
    }
    let leaf = snapshot.flatMap { try? PEMBlock.parse($0.primary, derLabel: "") }?.first
    if let leaf, leaf.isCertificate, TrialContext()?.accepts(certificate: leaf) == false {
      report(setting, "this OpenSSL refuses the certificate's key or signature as too weak")
    }
  }

  private func fault(of certificate: TLSDetails.Certificate) -> String? {
    let now = time.date
    if certificate.notAfter < now {
      return "the certificate of \(certificate.label) expired at \(certificate.notAfter.readableText)"
    }
    guard now < certificate.notBefore else { return nil }
    return
      "the certificate of \(certificate.label) is not valid before \(certificate.notBefore.readableText). Check this machine's clock."
  }
}
