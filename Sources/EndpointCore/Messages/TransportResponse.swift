import Foundation

/// What a server answered, with any status. Its description holds no header or body.
public struct TransportResponse: Sendable, CustomStringConvertible {
  /// A body that is not in memory.
  package enum Attachment: Sendable {
    case stream(BodyReader)
    case file(StagedFile)
    /// The destination is up to date.
    case unchangedFile
  }

  private struct Fields: Sendable {
    var statusCode: Int
    var headers: HeaderFields
    var body: Data
    var isTruncated: Bool = false
    var redirectedURL: RequestURL?
    var metrics: TransferMetrics = TransferMetrics()
    var attachment: Attachment?
  }

  private var fields: CopyOnWrite<Fields>

  /// The status.
  public var statusCode: Int {
    get { fields.value.statusCode }
    set { fields.value.statusCode = newValue }
  }
  /// The headers.
  public var headers: HeaderFields {
    get { fields.value.headers }
    set { fields.value.headers = newValue }
  }
  /// The body. It is empty if it went to a file or a stream.
  public var body: Data {
    get { fields.value.body }
    set { fields.value.body = newValue }
  }
  /// Whether ``body`` is only the start: of an error's body, or by ``TransferOptions/truncateBodyAt``.
  public var isTruncated: Bool {
    get { fields.value.isTruncated }
    set { fields.value.isTruncated = newValue }
  }
  /// Where the last redirect led, if there was one.
  public var redirectedURL: RequestURL? {
    get { fields.value.redirectedURL }
    set { fields.value.redirectedURL = newValue }
  }
  /// The attempt's timings and connection.
  public var metrics: TransferMetrics {
    get { fields.value.metrics }
    set { fields.value.metrics = newValue }
  }

  package var attachment: Attachment? {
    get { fields.value.attachment }
    set { fields.value.attachment = newValue }
  }

  /// How much of an error's body is kept.
  package static var errorBodyLimit: Int { 1 << 20 }

  /// Describes a response.
  public init(statusCode: Int, headers: HeaderFields = HeaderFields(), body: Data = Data()) {
    fields = CopyOnWrite(Fields(statusCode: statusCode, headers: headers, body: body))
  }

  /// The status and the body's size.
  public var description: String { "\(statusCode), \(body.count) bytes in memory" }

  /// The body as a stream, wherever it is.
  package var reader: BodyReader {
    if case .stream(let reader) = attachment { return reader }
    return BodyReader(BodyPipe(whole: body))
  }
}
