import EndpointCore

/// Carries what a `URLRequest` cannot hold, such as a pin, through a user's transporter to a transport of ours.
///
/// `URLProtocol`'s properties do not survive on Linux, so the request holds a token in `mainDocumentURL`.
/// If dropping the contents would matter, the parcel is sealed: the URL gets a scheme that nothing else can send.
final class Parcel: Sendable {
  private static let sealPrefix: String = "endpoint-"
  private static let inTransit: Locked<[URL: Parcel]> = Locked([:])

  static var undeliverable: TransportError {
    TransportError(
      kind: .invalidRequest,
      message: "the endpoint has options or an upload that this transporter cannot apply. "
        + "Wrap a CurlTransport, and pass the request's url scheme and mainDocumentURL on unchanged.")
  }

  let isSealed: Bool
  private let token: URL? = URL(string: "endpoint-parcel:" + UUID().uuidString)
  private let contents: TransportRequest
  private let delivery: Locked<(wasOpened: Bool, response: TransportResponse?)> = Locked((false, nil))

  init(_ request: TransportRequest) {
    var contents = request
    // The adapter logs the attempt and writes the file.
    contents.load.log = nil
    contents.load.observation = nil
    self.contents = contents
    var wireOptions = request.options
    wireOptions.hasSecretPath = nil
    wireOptions.redaction = Redaction()
    wireOptions.isSafeToRepeat = nil
    wireOptions.trace = nil
    // A download turns decoding off by itself to resume, and can do without.
    if request.isDownload && request.headers["If-Range"] != nil { wireOptions.decompresses = nil }
    isSealed = !wireOptions.isEmpty || request.body?.isStreamed == true
  }

  var wasOpened: Bool { delivery.withLock { $0.wasOpened } }
  /// What our transport last answered, with any stream that a transporter could not pass on.
  var lastResponse: TransportResponse? { delivery.withLock { $0.response } }

  func noteResponse(_ response: TransportResponse) { delivery.withLock { $0.response = response } }

  /// The request to hand over. Call `expire` when its answer has come.
  func wrap() throws(TransportError) -> URLRequest {
    var request = try contents.makeURLRequest()
    request.mainDocumentURL = token
    if isSealed { request.url = request.url.flatMap { URL(string: Self.sealPrefix + $0.absoluteString) } }
    if let token { Self.inTransit.withLock { $0[token] = self } }
    return request
  }

  func expire() {
    if let token { _ = Self.inTransit.withLock { $0.removeValue(forKey: token) } }
  }

  static func isSealed(_ request: URLRequest) -> Bool {
    hasSealedScheme(request) || parcel(in: request)?.isSealed == true
  }

  static func unwrap(_ request: URLRequest) throws(TransportError) -> (TransportRequest, Parcel?) {
    let parcel = parcel(in: request)
    var plain = request
    if hasSealedScheme(request) {
      guard parcel != nil else { throw undeliverable.sent(false) }
      plain.url = request.url.flatMap { URL(string: String($0.absoluteString.dropFirst(sealPrefix.count))) }
    }
    parcel?.delivery.withLock { $0.wasOpened = true }
    return (try TransportRequest(plain, editing: parcel?.contents), parcel)
  }

  private static func hasSealedScheme(_ request: URLRequest) -> Bool {
    request.url?.scheme?.hasPrefix(sealPrefix) == true
  }

  private static func parcel(in request: URLRequest) -> Parcel? {
    request.mainDocumentURL.flatMap { token in inTransit.withLock { $0[token] } }
  }
}
