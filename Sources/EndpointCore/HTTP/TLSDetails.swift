import Foundation

/// What a TLS handshake agreed on, and what the peer presented. Ask for it with ``TLSOptions/recordsDetails``.
public struct TLSDetails: Sendable, Equatable, CustomStringConvertible {
  /// One certificate. Its texts come from its owner, with control characters spelled out.
  public struct Certificate: Hashable, Sendable, CustomStringConvertible {
    /// Whom it is for, such as `CN=billing,O=Example`.
    public let subject: String
    /// Who signed it, in the same form.
    public let issuer: String
    /// Its alternative names: host names, IP addresses, URIs and e-mail addresses.
    public let names: [String]
    /// When it becomes valid.
    public let notBefore: Date
    /// When it expires.
    public let notAfter: Date
    /// The SHA-256 hash of its public key in base64, as ``TLSOptions/pins`` takes it.
    public let pin: String

    package init(
      subject: String, issuer: String, names: [String], notBefore: Date, notAfter: Date, pin: String
    ) {
      self.subject = subject
      self.issuer = issuer
      self.names = names
      self.notBefore = notBefore
      self.notAfter = notAfter
      self.pin = pin
    }

    /// All of it on one line.
    public var description: String {
      "\(label), issued by \(issuer), for [\(names.joined(separator: ", ").printable)], \(validityText), pin \(pin)"
    }

    /// A certificate may have its names and no subject.
    package var label: String { subject.isEmpty ? names.first ?? "no subject" : subject }

    package var validityText: String { "valid from \(notBefore.readableText) to \(notAfter.readableText)" }
  }

  private struct Fields: Sendable, Equatable {
    let version: TLSOptions.Version
    let cipher: String
    let certificates: [Certificate]
  }

  /// Boxed, as every response has room for it.
  private let fields: CopyOnWrite<Fields>

  package init(version: TLSOptions.Version, cipher: String, certificates: [Certificate]) {
    fields = CopyOnWrite(Fields(version: version, cipher: cipher, certificates: certificates))
  }

  /// The version of TLS.
  public var version: TLSOptions.Version { fields.value.version }
  /// The cipher, by its OpenSSL name.
  public var cipher: String { fields.value.cipher }
  /// The chain as the peer sent it, its own certificate first. It may lack the root, and is empty if the handshake failed before it.
  public var certificates: [Certificate] { fields.value.certificates }

  /// The version, the cipher and the peer's subject.
  public var description: String {
    "\(version), \(cipher)" + (certificates.first.map { ", " + $0.label } ?? "")
  }

  /// Compares the version, the cipher and the chain.
  public static func == (left: TLSDetails, right: TLSDetails) -> Bool {
    left.fields.value == right.fields.value
  }
}

extension Date {
  package var readableText: String { Timestamp.format(self) ?? "an unknown time" }
}
