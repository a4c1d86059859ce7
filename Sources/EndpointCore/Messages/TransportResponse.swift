import Foundation

/// What a server answered, with any status. Its description holds no header or body.
public struct TransportResponse: Sendable, CustomStringConvertible {
  /// A body that is not in memory.
  package enum Attachment: Sendable {
    case stream(TransportBody)
    case file(StagedFile)
    /// This download's destination is up to date.
    case unchangedFile(FileDownload)
    case channel(UpgradedChannel)
  }

  private struct Fields: Sendable {
    var statusCode: Int
    var headers: HeaderFields
    var body: Data
    var isTruncated: Bool = false
    var redirectedURL: RequestURL?
    var metrics: TransferMetrics = TransferMetrics()
    var attachment: Attachment?
    var hiddenValues: HiddenValues = HiddenValues()
    var attemptsNote: String?
    var causeNote: String?
    var usualStatus: (@Sendable (TransportResponse) -> Int?)?
    var trailers: Locked<HeaderFields>?
    var laterCookies: [String]?
    var wasDecoded: Bool = false
    var sendSerial: Int32 = 0
    var hasUnprovenEnd: Bool = false
    var isLastWord: Bool = false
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
  /// The body, if it is in memory. Otherwise this is empty, and ``stream`` has it. Bytes that are set here replace that.
  public var body: Data {
    get { fields.value.body }
    set {
      fields.value.body = newValue
      if !newValue.isEmpty { attachment = nil }
    }
  }
  /// The body, if it is not in memory: a stream as it arrives, or the bytes of a finished download.
  ///
  /// Set it to give any kind of load its body. It then counts instead of ``body``, and a download writes it to its file.
  /// Reading a download's bytes leaves its file in place, and is possible until the load returns.
  public var stream: TransportBody? {
    get {
      switch attachment {
      case .stream(let body): body
      case .file(let file): TransportBody(file: file)
      case .unchangedFile, .channel, nil: nil
      }
    }
    set {
      if case .file(let file) = newValue?.storage {
        attachment = .file(file)
      } else if newValue != nil || stream != nil {
        attachment = newValue.map(Attachment.stream)
      }
    }
  }
  /// Whether ``body`` is only the start: of an error's body, or by ``TransferOptions/truncateBodyAt``.
  public var isTruncated: Bool {
    get { fields.value.isTruncated }
    set { fields.value.isTruncated = newValue }
  }
  /// The fields that came after the body. Those of a ``stream`` are here once it has been read to its end.
  public var trailers: HeaderFields {
    get { trailerSlot?.withLock { $0 } ?? HeaderFields() }
    set { trailerSlot = newValue.isEmpty ? nil : Locked(newValue) }
  }
  /// All copies of a streamed response share it, and the engine fills it later.
  package var trailerSlot: Locked<HeaderFields>? {
    get { fields.value.trailers }
    set { fields.value.trailers = newValue }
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

  /// What was really sent, such as a decorator's token. It is noted only where an error may quote the server.
  package var hiddenValues: HiddenValues {
    get { fields.value.hiddenValues }
    set { fields.value.hiddenValues = newValue }
  }

  /// The jar's cookies that went out, if they were no longer the request's `storedCookies`.
  package var laterCookies: [String]? {
    get { fields.value.laterCookies }
    set { fields.value.laterCookies = newValue }
  }
  /// Whether a cut would look like the body's end, as when it ends with a cleartext connection.
  package var hasUnprovenEnd: Bool {
    get { fields.value.hasUnprovenEnd }
    set { fields.value.hasUnprovenEnd = newValue }
  }
  /// Whether the body has been decompressed, and the headers about its coded form removed.
  var wasDecoded: Bool {
    get { fields.value.wasDecoded }
    set { fields.value.wasDecoded = newValue }
  }
  /// See `Verdict.Send`.
  var sendSerial: Int32 {
    get { fields.value.sendSerial }
    set { fields.value.sendSerial = newValue }
  }
  /// Whether it came compressed, so that a range or a length from the server does not count its bytes.
  var cameCompressed: Bool { wasDecoded || headers.hasContentCoding }
  /// How many attempts were made and why they stopped, for the error that this may become.
  package var attemptsNote: String? {
    get { fields.value.attemptsNote }
    set { fields.value.attemptsNote = newValue }
  }

  /// What we know of the refusal's cause beyond its body, for that error too.
  package var causeNote: String? {
    get { fields.value.causeNote }
    set { fields.value.causeNote = newValue }
  }

  /// Gives the status that other servers have for the same refusal. It is asked once the body has been decoded.
  package var usualStatus: (@Sendable (TransportResponse) -> Int?)? {
    get { fields.value.usualStatus }
    set { fields.value.usualStatus = newValue }
  }

  /// Whether a retry hook has said to stop, which holds for any `retrying` further out too.
  package var isLastWord: Bool {
    get { fields.value.isLastWord }
    set { fields.value.isLastWord = newValue }
  }

  package var isFromCacheAlone: Bool { fields.value.metrics.isFromCacheAlone }

  @inline(never) mutating func noteSent(_ request: TransportRequest) {
    if statusCode >= 300 || !request.isDeliveredInMemory || !request.acceptedStatuses.contains(statusCode) {
      hiddenValues.add(request.withoutLoad)
    }
  }

  /// Describes a response.
  public init(statusCode: Int, headers: HeaderFields = HeaderFields(), body: Data = Data()) {
    fields = CopyOnWrite(Fields(statusCode: statusCode, headers: headers, body: body))
  }

  /// The status and the body's size.
  public var description: String { "\(statusCode), \(body.count) bytes in memory" }

  /// Takes the body for reading, wherever it is.
  func openBody() throws(TransportError) -> BodyReader {
    if case .unchangedFile = attachment {
      throw .reusedBody("it only says that some file was up to date")
    }
    guard let stream else { return BodyReader(BodyPipe(whole: body)) }
    return try stream.open()
  }

  /// Moves the start of a streamed body into memory, for an error to keep.
  mutating func keepErrorBody() async {
    if case .stream = attachment, let reader = try? openBody() { body = await reader.errorBody() }
    attachment = nil
  }
}
