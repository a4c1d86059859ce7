import Foundation

/// A request that got no usable response.
///
/// Its text says what happened, where, and what to change. It holds no secret.
///
/// ```swift
/// do {
///   try await EndpointClient(baseURL: "https://billing.internal").post("charges", json: ["cents": 500])
/// } catch let error as TransportError {
///   print(error.kind, error.requestWasSent ? "The charge may have been made." : "It is safe to send again.")
/// }
/// ```
public struct TransportError: Error, Sendable {
  /// What went wrong, in the terms that a program reacts to.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// The kind's name.
    public let description: String

    package init(_ name: String) { description = name }

    /// This machine has no network, or no route to the server.
    public static let unreachable: Kind = Kind("unreachable")
    /// The network is up, but the server refused, vanished or stayed silent.
    public static let notResponding: Kind = Kind("notResponding")
    /// The response began and was cut short.
    public static let interrupted: Kind = Kind("interrupted")
    /// A TLS check failed, or a TLS setting is unusable. See ``TransportError/tlsFailure``.
    public static let tls: Kind = Kind("tls")
    /// The task or the handle was cancelled.
    public static let cancelled: Kind = Kind("cancelled")
    /// The request or one of its options is malformed.
    public static let invalidRequest: Kind = Kind("invalidRequest")
    /// The answer breaks the rules of HTTP, or of the format being read.
    public static let invalidResponse: Kind = Kind("invalidResponse")
    /// The headers, the body, a line or an event passed its limit.
    public static let tooLarge: Kind = Kind("tooLarge")
    /// A redirect was refused, or there were too many.
    public static let redirect: Kind = Kind("redirect")
    /// The proxy refused the request.
    public static let proxy: Kind = Kind("proxy")
    /// A local file could not be read or written.
    public static let file: Kind = Kind("file")
    /// A download failed its verification.
    public static let checksum: Kind = Kind("checksum")
    /// This process ran out of descriptors, memory, or room or time in the queue.
    public static let resources: Kind = Kind("resources")
    /// The address policy forbids the destination.
    public static let blocked: Kind = Kind("blocked")
    /// The transport was shut down.
    public static let shutDown: Kind = Kind("shutDown")
  }

  /// The TLS check that failed.
  public struct TLSFailure: Hashable, Sendable, CustomStringConvertible {
    /// The check's name.
    public let description: String

    private init(_ name: String) { description = name }

    /// The server's certificate has expired or is not valid yet.
    public static let expired: TLSFailure = TLSFailure("expired")
    /// The server's certificate is for another name.
    public static let wrongHost: TLSFailure = TLSFailure("wrongHost")
    /// No trusted authority signed the server's certificate.
    public static let untrusted: TLSFailure = TLSFailure("untrusted")
    /// The certificate is revoked, or the revocation list or stapled status is missing or stale.
    public static let revocation: TLSFailure = TLSFailure("revocation")
    /// The server's key matches no pin.
    public static let pin: TLSFailure = TLSFailure("pin")
    /// The two sides share no TLS version.
    public static let version: TLSFailure = TLSFailure("version")
    /// The server wants a client certificate, or refused ours.
    public static let clientCertificateRefused: TLSFailure = TLSFailure("clientCertificateRefused")
    /// A CA, certificate, key or revocation list is missing, damaged or mismatched.
    public static let unreadableFile: TLSFailure = TLSFailure("unreadableFile")
    /// libcurl cannot honour a TLS option.
    public static let unsupportedOption: TLSFailure = TLSFailure("unsupportedOption")
    /// The handshake failed otherwise, as when no cipher is shared.
    public static let handshake: TLSFailure = TLSFailure("handshake")
  }

  /// Why the error is no news about the health of the service.
  package enum Cause: Equatable, Sendable {
    /// A limit of ours kept the request from leaving.
    case heldBack
    /// See `Restart`.
    case restart(by: ObjectIdentifier)
    /// It is real, but other replicas may be up.
    case oneReplica(OtherReplicas)
    /// The reader of a body let go of it, and did not cancel it.
    case readerLeft
  }

  /// They are asked when the load has failed, as a hedge of it may take the last of them down.
  package struct OtherReplicas: Equatable, Sendable {
    package let areUp: @Sendable () -> Bool

    package init(areUp: @escaping @Sendable () -> Bool) { self.areUp = areUp }

    package static func == (_: OtherReplicas, _: OtherReplicas) -> Bool { true }
  }

  /// Whether only one replica has failed, and the service has not.
  package var isOneReplicas: Bool {
    if case .oneReplica(let others) = cause { others.areUp() } else { false }
  }

  private struct Fields: Sendable {
    let kind: Kind
    let timeout: Timeouts.Phase?
    var tlsFailure: TLSFailure?
    var curlCode: Int?
    var requestWasSent: Bool
    var metrics: TransferMetrics?
    var method: RequestMethod?
    var url: String?
    var redirectedURL: String?
    var redirectedOrigin: Origin?
    var cause: Cause?
    var underlyingError: (any Error)?
    var message: String
  }

  private var fields: CopyOnWrite<Fields>

  /// What went wrong.
  public var kind: Kind { fields.value.kind }
  /// The limit that ran out, if one did.
  public var timeout: Timeouts.Phase? { fields.value.timeout }
  /// The check that failed, when the kind is `tls`.
  public package(set) var tlsFailure: TLSFailure? {
    get { fields.value.tlsFailure }
    set { fields.value.tlsFailure = newValue }
  }
  /// libcurl's result code, if libcurl reported the failure.
  public package(set) var curlCode: Int? {
    get { fields.value.curlCode }
    set { fields.value.curlCode = newValue }
  }
  /// False only if the request provably never left, so that sending it again is always safe.
  public package(set) var requestWasSent: Bool {
    get { fields.value.requestWasSent }
    set { fields.value.requestWasSent = newValue }
  }
  /// How far the attempt got.
  public package(set) var metrics: TransferMetrics? {
    get { fields.value.metrics }
    set { fields.value.metrics = newValue }
  }
  /// The request's method.
  public package(set) var method: RequestMethod? {
    get { fields.value.method }
    set { fields.value.method = newValue }
  }
  /// The request's URL, redacted.
  public package(set) var url: String? {
    get { fields.value.url }
    set { fields.value.url = newValue }
  }
  /// The hop that failed, redacted, if redirects had led away from ``url``.
  public var redirectedURL: String? { fields.value.redirectedURL }
  package var redirectedOrigin: Origin? { fields.value.redirectedOrigin }
  package var cause: Cause? {
    get { fields.value.cause }
    set { fields.value.cause = newValue }
  }
  /// The error of a verifier or an upload's source that caused this one.
  public package(set) var underlyingError: (any Error)? {
    get { fields.value.underlyingError }
    set { fields.value.underlyingError = newValue }
  }

  package var message: String {
    get { fields.value.message }
    set { fields.value.message = newValue }
  }

  /// Makes an error, for a transport or a test of your own. Keep secrets out of the message.
  public init(kind: Kind, message: String? = nil, timeout: Timeouts.Phase? = nil, requestWasSent: Bool = true)
  {
    fields = CopyOnWrite(
      Fields(
        kind: kind, timeout: timeout, requestWasSent: requestWasSent, message: message ?? kind.description))
  }
}

extension TransportError: CustomStringConvertible, CustomDebugStringConvertible, LocalizedError {
  /// The request, the cause and any advice.
  public var description: String {
    guard let method, let url else { return message }
    return "\(describeRequest(method, url, redirectedTo: redirectedURL)): \(message)"
  }

  /// The same as ``description``.
  public var debugDescription: String { description }
  /// The same as ``description``.
  public var errorDescription: String? { description }
}

extension TransportError {
  package static var cancelled: TransportError { TransportError(kind: .cancelled, message: "cancelled") }

  static var readerLeft: TransportError {
    var error = cancelled
    error.cause = .readerLeft
    return error
  }

  package static var shutDown: TransportError {
    TransportError(kind: .shutDown, message: "the transport was shut down")
  }

  package static func invalidRequest(_ message: String) -> TransportError {
    TransportError(kind: .invalidRequest, message: message, requestWasSent: false)
  }

  package static func tls(_ failure: TLSFailure, _ message: String) -> TransportError {
    var error = TransportError(kind: .tls, message: message, requestWasSent: false)
    error.tlsFailure = failure
    return error
  }

  package static func zeroLimit(_ phase: Timeouts.Phase) -> TransportError {
    TransportError(
      kind: .invalidRequest,
      message: "the \(phase) limit is zero or negative. Use Timeouts.never for no limit.", timeout: phase,
      requestWasSent: false)
  }

  package static func bodyTooLarge(limit: Int, isDefault: Bool = false) -> TransportError {
    TransportError(
      kind: .tooLarge,
      message:
        "the body is over \(limit) bytes. Raise maxBodyBytes\(isDefault ? ", or download or stream it" : "")."
    )
  }

  /// Nil for an error of the user's own.
  package init?(matching error: any Error) {
    switch error {
    case let error as TransportError: self = error
    case let failure as SystemFailure: self.init(file: failure)
    case is CancellationError: self = .cancelled
    default: return nil
    }
  }

  package init(file failure: SystemFailure) {
    self.init(kind: failure.isShortage ? .resources : .file, message: failure.description)
  }

  package init(kind: Kind, message: String, causedBy error: any Error) {
    self.init(kind: kind, message: message)
    underlyingError = error
  }

  /// Whether the same request may well succeed a little later.
  package var isTransient: Bool { kind == .unreachable || kind == .notResponding || kind == .interrupted }

  package func sent(_ wasSent: Bool) -> TransportError {
    var error = self
    error.requestWasSent = wasSent
    return error
  }

  /// Names the hop that failed, unless the error already names one.
  func redirected(to url: RequestURL?, by rule: RedactionRule) -> TransportError {
    guard let url, redirectedURL == nil else { return self }
    var error = self
    error.fields.value.redirectedURL = url.redacted(by: rule)
    error.fields.value.redirectedOrigin = url.origin
    return error
  }

}

extension String {
  package func adding(sentence: String?) -> String {
    sentence.map { self + (hasSuffix(".") ? " " : ". ") + $0 } ?? self
  }
}
