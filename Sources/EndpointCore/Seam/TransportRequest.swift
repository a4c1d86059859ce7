import Foundation

/// One request and its load's context, on the way through the decorators to a transport.
///
/// Its description is redacted.
public struct TransportRequest: Sendable {
  /// Where an accepted response's body goes. Any other response is held in memory.
  package enum Delivery: Sendable {
    case memory
    case stream
    case file(FileDownload)
  }

  /// The method.
  public var method: RequestMethod
  /// The URL, as it goes on the wire.
  public var url: RequestURL
  /// The headers. The transport adds `Host`, `User-Agent`, `Accept-Encoding` and the body's length.
  public var headers: HeaderFields
  /// The body.
  public var body: RequestBody?
  /// The endpoint's options. The transport merges them over its own.
  public var options: TransferOptions
  /// Which attempt this is, from 1.
  public var attempt: Int = 1
  /// When the load's total time runs out. If it is nil, the transport starts the clock itself.
  public var deadline: ContinuousClock.Instant?

  package var delivery: Delivery = .memory
  package var acceptedStatuses: StatusCodeSet = .successful
  /// Empty accepts any type.
  package var acceptedTypes: [String] = []
  package var log: LogHandler?
  var receipt: AttachmentReceipt?

  /// Describes a request.
  public init(
    method: RequestMethod = .get, url: RequestURL, headers: HeaderFields = HeaderFields(),
    body: RequestBody? = nil, options: TransferOptions = TransferOptions()
  ) {
    self.method = method
    self.url = url
    self.headers = headers
    self.body = body
    self.options = options
    if let type = body?.contentType, headers["Content-Type"] == nil { self.headers.add("Content-Type", type) }
  }

  package var isDeliveredInMemory: Bool { if case .memory = delivery { true } else { false } }

  package var download: FileDownload? { if case .file(let download) = delivery { download } else { nil } }

  /// The total limit when none is set.
  package var defaultTotal: Duration {
    isDeliveredInMemory && body?.isStreamed != true ? .seconds(300) : Timeouts.never
  }

  /// Starts the total clock, for a decorator that sends more than once or waits first.
  package mutating func startClock(in context: TransportContext) {
    let total = options.timeouts.total ?? context.options.timeouts.total ?? defaultTotal
    if deadline == nil && total > .zero && total < Timeouts.never { deadline = .now + total }
  }

  /// Takes the one transport option that changes how a request is described.
  package mutating func inheritRedaction(from context: TransportContext) {
    guard !context.options.isEmpty, options.hasSecretPath == nil else { return }
    if context.options.hasSecretPath == true { options.hasSecretPath = true }
  }

  /// Sets `Authorization`, unless the request has one.
  package mutating func setBasicAuthorization(_ credentials: some Collection<UInt8>) {
    guard headers["Authorization"] == nil else { return }
    headers.add("Authorization", "Basic " + Data(credentials).base64EncodedString())
  }

  package func validate() throws(TransportError) {
    guard method.rawValue.isToken else {
      throw .invalidRequest("the method is empty or has an illegal character")
    }
    try headers.validate()
    guard let body else { return }
    if method == .head { throw .invalidRequest("a HEAD request cannot have a body") }
    if let problem = body.problem { throw .invalidRequest(problem) }
  }
}
