import Foundation

/// Whom to trust, who we are, and what the handshake may use. A nil field is inherited.
///
/// Files are watched: a replacement is in use within a second.
///
/// Files are checked when a request needs them, at most twice a second. The system's folder is listed again only
/// when it or one of its files has changed. An idle transport does nothing.
///
/// ```swift
/// let tls = TLSOptions(trust: .file("ca.pem"), identity: .files(certificate: "tls.crt", key: "tls.key"))
/// let transport = CurlTransport(options: TransferOptions(tls: tls))
/// ```
public struct TLSOptions: Hashable, Sendable {
  /// The authorities that may sign a server's certificate.
  ///
  /// Files are PEM or DER, of up to 64 MiB each. A transport parses each set of authorities once, off its event
  /// loop, and shares it among all connections that trust it, a proxy's included.
  public struct Trust: Hashable, Sendable {
    package enum Source: Hashable, Sendable {
      case system
      case file(String)
      case directory(String)
      case pem(Data)
    }

    package enum Policy: Hashable, Sendable {
      /// With no certificate among the sources, requests fail.
      case verify([Source])
      case acceptAnyCertificate
    }

    package let policy: Policy

    /// The system's authorities, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    ///
    /// Those variables are read when the transport is made. Without them, it is libcurl's default file, and the
    /// hashed names in its default folder. The files in `SSL_CERT_DIR` need no hashed names.
    public static let system: Trust = Trust(policy: .verify([.system]))
    /// Accepts any certificate from anyone, and logs a warning. Pins are still checked.
    public static let dangerouslyAcceptAnyCertificate: Trust = Trust(policy: .acceptAnyCertificate)

    /// Only the certificates in a PEM or DER file.
    public static func file(_ path: String) -> Trust { Trust(policy: .verify([.file(path)])) }
    /// Only the certificates in a folder's files, whatever their names.
    public static func directory(_ path: String) -> Trust { Trust(policy: .verify([.directory(path)])) }
    /// Only the certificates in PEM text.
    public static func pem(_ text: String) -> Trust { Trust(policy: .verify([.pem(Data(text.utf8))])) }

    /// The system's authorities and some more. It always verifies, whatever `extra` is.
    public static func systemPlus(_ extra: Trust) -> Trust {
      guard case .verify(let sources) = extra.policy else { return system }
      return Trust(policy: .verify([.system] + sources))
    }

    package init(policy: Policy) { self.policy = policy }
  }

  /// The certificate and key that we present. Its description holds neither.
  ///
  /// Certificates and keys are PEM or DER, and a chain may be in either order. An error names the file and its
  /// fault, such as a wrong password. OpenSSL 3 does not load a file that is encrypted with a legacy cipher, such
  /// as RC2. The error then gives the command that converts it.
  public struct Identity: Hashable, Sendable, CustomStringConvertible, CustomReflectable {
    package enum Source: Hashable, Sendable {
      case file(String)
      case memory(Data)
    }

    package enum Form: Hashable, Sendable {
      case anonymous
      case pair(certificate: Source, key: Source)
      case pkcs12(Source)
    }

    package let form: Form
    package let password: String?

    /// No certificate, overriding an inherited one.
    public static let anonymous: Identity = Identity(form: .anonymous, password: nil)

    /// A PEM certificate chain and key on disk. The two paths may be the same.
    public static func files(certificate: String, key: String, password: String? = nil) -> Identity {
      Identity(form: .pair(certificate: .file(certificate), key: .file(key)), password: password)
    }

    /// A PEM certificate chain and key in memory.
    public static func pem(certificate: String, key: String, password: String? = nil) -> Identity {
      let form = Form.pair(certificate: .memory(Data(certificate.utf8)), key: .memory(Data(key.utf8)))
      return Identity(form: form, password: password)
    }

    /// A PKCS#12 bundle on disk.
    public static func pkcs12(file path: String, password: String? = nil) -> Identity {
      Identity(form: .pkcs12(.file(path)), password: password)
    }

    /// A PKCS#12 bundle in memory.
    public static func pkcs12(data: Data, password: String? = nil) -> Identity {
      Identity(form: .pkcs12(.memory(data)), password: password)
    }

    /// Says only whether there is a certificate.
    public var description: String { form == .anonymous ? "anonymous" : "client certificate" }
    /// Hides the key from `dump`.
    public var customMirror: Mirror { Mirror(self, children: []) }
  }

  /// A version of TLS.
  public struct Version: Hashable, Sendable, CustomStringConvertible {
    package let minor: Int

    /// Such as "TLSv1.3", as OpenSSL and nginx write it.
    public var description: String { "TLSv1.\(minor)" }

    // swift-format-ignore: AlwaysUseLowerCamelCase
    /// TLS 1.2.
    public static let v1_2: Version = Version(minor: 2)
    // swift-format-ignore: AlwaysUseLowerCamelCase
    /// TLS 1.3.
    public static let v1_3: Version = Version(minor: 3)
  }

  /// Who may sign the server's certificate. The default is ``Trust/system``.
  public var trust: Trust?
  /// The client certificate. It does not follow a redirect to another origin.
  public var identity: Identity?
  /// Base64 SHA-256 hashes of public keys (SPKI). The server's own key must match one. Empty means no pinning.
  ///
  /// Hexadecimal is read too. Pins also apply after a redirect.
  public var pins: [String]?
  /// The oldest version to accept. The default is 1.2.
  public var minimumVersion: Version?
  /// The newest version to offer.
  public var maximumVersion: Version?
  /// The TLS 1.2 ciphers to offer, by their OpenSSL names.
  ///
  /// OpenSSL skips an unknown cipher that stands beside a known one.
  public var ciphers: [String]?
  /// The TLS 1.3 cipher suites to offer.
  public var tls13Ciphers: [String]?
  /// The key exchange groups to offer, such as `X25519`.
  public var curves: [String]?
  /// The path of a file with a revocation list for each authority in the chain.
  public var revocationList: String?
  /// Whether the server must staple a good OCSP response.
  public var requiresOCSPStapling: Bool?
  /// Whether ``TransferMetrics/tls`` is filled in, and a server's certificate that expires soon is warned of. The default is false.
  ///
  /// It also works on reused and resumed connections, and after a failed check. It needs a libcurl with OpenSSL.
  public var recordsDetails: Bool?

  /// Sets some options and inherits the rest.
  ///
  /// - Parameters:
  ///   - trust: Who may sign the server's certificate. By default the system's authorities.
  ///   - identity: The client certificate and its key.
  ///   - pins: SHA-256 hashes of public keys, of which the server's must be one.
  ///   - minimumVersion: The oldest version to accept. By default 1.2.
  ///   - maximumVersion: The newest version to offer.
  ///   - ciphers: The TLS 1.2 ciphers to offer, by their OpenSSL names.
  ///   - tls13Ciphers: The TLS 1.3 cipher suites to offer.
  ///   - curves: The key exchange groups to offer.
  ///   - revocationList: The path of a file with a revocation list for each authority in the chain.
  ///   - requiresOCSPStapling: Whether the server must staple a good OCSP response.
  ///   - recordsDetails: Whether the metrics describe the handshake and the server's certificates.
  public init(
    trust: Trust? = nil, identity: Identity? = nil, pins: [String]? = nil, minimumVersion: Version? = nil,
    maximumVersion: Version? = nil, ciphers: [String]? = nil, tls13Ciphers: [String]? = nil,
    curves: [String]? = nil, revocationList: String? = nil, requiresOCSPStapling: Bool? = nil,
    recordsDetails: Bool? = nil
  ) {
    self.trust = trust
    self.identity = identity
    self.pins = pins
    self.minimumVersion = minimumVersion
    self.maximumVersion = maximumVersion
    self.ciphers = ciphers
    self.tls13Ciphers = tls13Ciphers
    self.curves = curves
    self.revocationList = revocationList
    self.requiresOCSPStapling = requiresOCSPStapling
    self.recordsDetails = recordsDetails
  }

  func merged(over base: TLSOptions) -> TLSOptions {
    TLSOptions(
      trust: trust ?? base.trust, identity: identity ?? base.identity, pins: pins ?? base.pins,
      minimumVersion: minimumVersion ?? base.minimumVersion,
      maximumVersion: maximumVersion ?? base.maximumVersion,
      ciphers: ciphers ?? base.ciphers, tls13Ciphers: tls13Ciphers ?? base.tls13Ciphers,
      curves: curves ?? base.curves, revocationList: revocationList ?? base.revocationList,
      requiresOCSPStapling: requiresOCSPStapling ?? base.requiresOCSPStapling,
      recordsDetails: recordsDetails ?? base.recordsDetails)
  }
}
