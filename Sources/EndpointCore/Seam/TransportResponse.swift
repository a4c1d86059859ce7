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

  /// The status.
  public var statusCode: Int
  /// The headers.
  public var headers: HeaderFields
  /// The body. It is empty if it went to a file or a stream.
  public var body: Data
  /// Whether ``body`` is only the start: of an error's body, or by ``TransferOptions/truncateBodyAt``.
  public var isTruncated: Bool = false
  /// Where the last redirect led, if there was one.
  public var redirectedURL: RequestURL?
  /// The attempt's timings and connection.
  public var metrics: TransferMetrics = TransferMetrics()

  package var attachment: Attachment?

  /// How much of an error's body is kept.
  package static var errorBodyLimit: Int { 1 << 20 }

  /// Describes a response.
  public init(statusCode: Int, headers: HeaderFields = HeaderFields(), body: Data = Data()) {
    self.statusCode = statusCode
    self.headers = headers
    self.body = body
  }

  /// The status and the body's size.
  public var description: String { "\(statusCode), \(body.count) bytes in memory" }

  /// The body as a stream, wherever it is.
  package var reader: BodyReader {
    if case .stream(let reader) = attachment { return reader }
    return BodyReader(whole: body)
  }
}
