import EndpointCore
import EndpointPolicies
import Foundation

/// Signs requests with AWS Signature Version 4. It asks no metadata service: you supply the key.
///
/// ```swift
/// let store = URL(string: "https://s3.eu-west-1.amazonaws.com")!
/// let signer = AWSSigner(region: "eu-west-1", credentials: try AWSCredentials(environment: ProcessInfo.processInfo.environment))
/// let s3 = try EndpointClient(baseURL: "\(store)/backups", transport: CurlTransport().signing(origin: store, with: signer).retrying())
/// try await s3.put("today.tar", body: .file(URL(fileURLWithPath: "today.tar")))
/// ```
public struct AWSSigner: Sendable, CustomStringConvertible, CustomReflectable {
  private static let longestPresigning: Duration = .seconds(7 * 86_400)

  let region: String
  let service: String
  let source: @Sendable () async throws -> AWSCredentials
  /// For presigning. Each transport keeps a key of its own, under its own shutdown and statistics.
  private let presigningKey: RenewedValue<AWSCredentials>
  let time: TimeSource
  let date: @Sendable () -> Date

  /// A signer with one key.
  public init(service: String = "s3", region: String, credentials: AWSCredentials) {
    self.init(service: service, region: region) { credentials }
  }

  /// A signer whose key can be replaced.
  ///
  /// - Parameters:
  ///   - service: The service's name in signatures.
  ///   - region: Such as `eu-west-1`.
  ///   - clock: For a test: a clock, and the time of day that it shows now.
  ///   - credentials: Asked once for all who wait: before a key expires, each minute for one that does not, and when the
  ///     server refuses the key. It has 30 s.
  public init(
    service: String = "s3", region: String, clock: (clock: any Clock<Duration>, date: Date)? = nil,
    credentials: @escaping @Sendable () async throws -> AWSCredentials
  ) {
    let time = TransportContext().using(clock?.clock).time
    // A test's clock has no time of day, so its readings are added to the date that came with it.
    let fixedStart = clock.map { $0.date - time.now().inSeconds }
    let date: @Sendable () -> Date = { fixedStart.map { $0 + time.now().inSeconds } ?? .current }
    self.service = service.trimmingPasteMarks.lowercased()
    self.region = region.trimmingPasteMarks
    self.time = time
    self.date = date
    source = credentials
    presigningKey = Self.makeKey(
      from: credentials, in: TransportContext().using(time), date: date)
  }

  /// A URL that anyone can use for a time, with no key. Treat it as a secret.
  ///
  /// - Parameters:
  ///   - method: The method that it is good for.
  ///   - url: The resource.
  ///   - lifetime: From a second to seven days. It also ends when a temporary key does.
  ///   - headers: Headers that its user must send with just these values.
  /// - Returns: The URL, with the signature in its query.
  /// - Throws: A `TransportError` for an unusable argument, or what the key's source threw.
  public func presignedURL(
    _ method: RequestMethod = .get, _ url: URL, validFor lifetime: Duration, headers: [String: String] = [:]
  ) async throws -> URL {
    guard (.seconds(1)...Self.longestPresigning).contains(lifetime) else {
      throw TransportError.invalidRequest("a presigned URL can be valid for one second to seven days")
    }
    let fields = try HeaderFields(unambiguous: headers)
    try fields.validate()
    let credentials = try await presigningKey.ticket(by: Wait(in: TransportContext())).value
    let signed = try signature(with: credentials, at: date()).presign(
      method, try RequestURL(url), headers: fields, seconds: lifetime.components.seconds)
    guard let result = signed.foundationURL else {
      throw TransportError.invalidRequest("Foundation cannot represent the URL")
    }
    return result
  }

  /// The service and the region.
  public var description: String { "AWSSigner(\(service.printable), \(region.printable))" }
  /// Hides the key from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  func signature(with credentials: AWSCredentials, at date: Date) throws(TransportError) -> SignatureV4 {
    try SignatureV4(credentials, region: region, service: service, date: date)
  }

  func makeKey(in context: TransportContext, expiringBy clock: ServerClock) -> RenewedValue<AWSCredentials> {
    Self.makeKey(from: source, in: context.using(time)) { clock.now }
  }

  private static func makeKey(
    from source: @escaping @Sendable () async throws -> AWSCredentials, in context: TransportContext,
    date: @escaping @Sendable () -> Date
  ) -> RenewedValue<AWSCredentials> {
    RenewedValue("signing key", timeout: .seconds(30), context: context) {
      let credentials = try await source()
      try credentials.validate()
      let life = credentials.expiry.map { Duration(clampingSeconds: $0.timeIntervalSince(date())) }
      return .init(credentials, expiresIn: life, renewAfter: life == nil ? .seconds(60) : nil)
    }
  }
}
