import EndpointCore
import Foundation

/// Reading a client's certificate and key.
extension TLSFileReader {
  func readIdentity(_ identity: TLSOptions.Identity) throws(TransportError) -> TLSFileSnapshot {
    let inputs = identityInputs(identity)
    guard let first = inputs.first, let last = inputs.last else {
      throw .tls(.unreadableFile, "there is no client certificate")
    }
    return inputs.count == 1
      ? try readBundle(first, password: identity.password)
      : try readPair(certificate: first, key: last, password: identity.password)
  }

  func identityInputs(_ identity: TLSOptions.Identity) -> [Input] {
    identity.sources.map { source in
      switch source {
      case .file(let path): .file(path)
      case .memory(let data): .memory(data)
      }
    }
  }

  private func readPair(certificate: Input, key input: Input, password: String?) throws(TransportError)
    -> TLSFileSnapshot
  {
    var chain = try certificates(in: certificate)
    let found = try blocks(in: input, derLabel: "CERTIFICATE")
    guard let key = found.first(where: \.isKey) else {
      throw .tls(
        .unreadableFile,
        "\(input.name) holds no private key" + (found.first.map { ", but " + $0.explanation } ?? ""))
    }
    guard !key.isEncrypted || password != nil else {
      throw .tls(.unreadableFile, "the key in \(input.name) is encrypted, and no password is set")
    }
    var working = password ?? ""
    if let check = IdentityCheck.loaded {
      let conversion = "openssl pkey -provider legacy -provider default"
      let index = try Self.unlock("the key in \(input.name)", password: &working, conversion: conversion) {
        [chain] password throws(IdentityCheck.Fault) in
        try check.indexOfCertificate(for: key, password: password, in: chain)
      }
      guard let index else {
        throw .tls(
          .unreadableFile, "the key in \(input.name) does not match any certificate in \(certificate.name)")
      }
      // Some tools write a chain from the root down, and TLS wants the client's own certificate first.
      if index == chain.count - 1 { chain.reverse() } else { chain.insert(chain.remove(at: index), at: 0) }
    }
    return TLSFileSnapshot(
      primary: chain.text, secondary: key.text, password: working,
      certificate: chain.first.flatMap { CertificateReader.loaded?.describe($0) })
  }

  private func readBundle(_ input: Input, password: String?) throws(TransportError) -> TLSFileSnapshot {
    let stored = try bytes(of: input)
    // A secret store may hand it out in base64. A bundle may also state no length, which leaves the check to OpenSSL.
    let candidates = [stored, Data(base64Encoded: stored.filter { $0 > 0x20 }) ?? Data()]
    guard
      let bundle = candidates.lazy.compactMap({
        $0.starts(with: [0x30, 0x80]) ? $0 : DER.sequences(in: $0)?.first
      }).first
    else {
      let isPEM = stored.firstRange(of: "-----BEGIN ".utf8) != nil
      throw .tls(
        .unreadableFile,
        "\(input.name) is not a whole PKCS#12 bundle" + (isPEM ? ", but PEM. Use it as Identity.files." : ""))
    }
    var working = password ?? ""
    var certificate: TLSDetails.Certificate?
    if let check = IdentityCheck.loaded {
      let found = try Self.unlock(
        "the PKCS#12 bundle \(input.name)", password: &working, conversion: "openssl pkcs12 -legacy -nodes"
      ) { password throws(IdentityCheck.Fault) in
        try check.readCertificate(inBundle: bundle, password: password) {
          CertificateReader.loaded?.describe($0)
        }
      }
      guard let found else {
        throw .tls(
          .unreadableFile, "the PKCS#12 bundle \(input.name) holds no private key with its certificate")
      }
      certificate = found
    }
    return TLSFileSnapshot(primary: bundle, secondary: nil, password: working, certificate: certificate)
  }

  /// Tries the password as it is, and then without the line break that a secret's file may have given it.
  private static func unlock<Value>(
    _ what: String, password: inout String, conversion: String,
    by open: (String) throws(IdentityCheck.Fault) -> Value
  ) throws(TransportError) -> Value {
    if password != password.trimmingLineBreaks && (try? open(password)) == nil {
      password = password.trimmingLineBreaks
    }
    do {
      return try open(password)
    } catch {
      switch error {
      case .wrongPassword:
        throw .tls(
          .unreadableFile, password.isEmpty ? "\(what) needs a password" : "the password for \(what) is wrong"
        )
      case .damaged:
        throw .tls(.unreadableFile, "\(what) is damaged, or of a kind that OpenSSL does not know")
      case .legacyCipher:
        throw .tls(
          .unreadableFile,
          "\(what) is encrypted with a legacy cipher, which OpenSSL 3 does not load. Convert it to PEM with `\(conversion) -in FILE`, and use that as Identity.files."
        )
      }
    }
  }
}

extension TLSOptions.Identity {
  fileprivate var sources: [Source] {
    switch form {
    case .anonymous: []
    case .pair(let certificate, let key): [certificate, key]
    case .pkcs12(let bundle): [bundle]
    }
  }

  var paths: [String] { sources.compactMap { if case .file(let path) = $0 { path } else { nil } } }
}
