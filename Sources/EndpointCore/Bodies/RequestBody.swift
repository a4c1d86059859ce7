import Foundation

/// What a request sends: bytes in memory, a file, a sequence, or a multipart form.
///
/// Files and sequences are sent in flat memory. The description holds none of the content.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://store.internal")
/// try await api.put("backups/today", body: .file(URL(fileURLWithPath: "today.tar")))
/// try await api.post("logs", body: .json(["line": "started"]).gzipped())
/// ```
public struct RequestBody: Sendable, CustomStringConvertible, CustomReflectable {
  enum Segment: Sendable {
    case data(Data)
    case file(path: String, range: Range<Int64>?)
    case sequence(SequenceSource, length: Int64?)
  }

  enum Compression: Sendable {
    case none
    /// The segment is compressed. The original is kept to mask its values in an echo.
    case done(original: Data)
    case whileSending
  }

  var segments: [Segment]
  var compression: Compression = .none
  var progress: ProgressHandler?
  /// Set if it holds JSON that named no encoder. It makes the body again, with a client's.
  var remake: (@Sendable (any JSONBodyEncoder) -> RequestBody)?
  /// Why the body cannot be sent. It is reported by the load, so that describing a body never throws.
  package var problem: String?
  /// The `Content-Type` to send, unless the request sets one.
  public internal(set) var contentType: String?

  /// Bytes in memory.
  public static func data(_ data: Data, contentType: String? = nil) -> RequestBody {
    RequestBody(segments: [.data(data)], contentType: contentType)
  }

  /// Text, as UTF-8.
  public static func text(_ text: String, contentType: String = "text/plain; charset=utf-8") -> RequestBody {
    .data(Data(text.utf8), contentType: contentType)
  }

  /// A value as JSON. A value that cannot be encoded fails the load.
  ///
  /// Without an `encoder`, that of the endpoint or the client that sends it is used, when the call starts.
  public static func json<Value: Encodable>(_ value: Value, encoder: (any JSONBodyEncoder)? = nil)
    -> RequestBody
  {
    var body = json(value, using: encoder ?? JSONCoding.plainEncoder)
    guard encoder == nil else { return body }
    // The value need not be Sendable, and calls may share a body.
    let shared = Locked<any Encodable>(value)
    body.remake = { encoder in shared.withLock { json($0, using: encoder) } }
    return body
  }

  /// An object of mixed values as JSON. Nil is sent as null.
  public static func json(_ object: [String: Any?], encoder: (any JSONBodyEncoder)? = nil) -> RequestBody {
    json(UntypedJSON(object), encoder: encoder)
  }

  /// An array of mixed values as JSON, such as a JSON Patch.
  public static func json(_ array: [Any?], encoder: (any JSONBodyEncoder)? = nil) -> RequestBody {
    json(UntypedJSON(array), encoder: encoder)
  }

  /// This body, with `encoder` for the JSON in it that named none.
  package func encoded(by encoder: any JSONBodyEncoder) -> RequestBody {
    guard let remake else { return self }
    var body = encoder as? JSONEncoder === JSONCoding.plainEncoder ? self : remake(encoder)
    body.progress = progress
    body.remake = nil
    return body
  }

  private static func json(_ value: some Encodable, using encoder: any JSONBodyEncoder) -> RequestBody {
    do {
      return .data(
        try JSONCoding.encode(value, using: encoder),
        contentType: MediaType.json)
    } catch {
      return RequestBody(segments: [.data(Data())], problem: error.message, contentType: MediaType.json)
    }
  }

  /// Fields as `application/x-www-form-urlencoded`, sorted by name. Nil is left out, and a list repeats its key.
  public static func form(_ fields: [String: any QueryValue]) -> RequestBody {
    var pairs: [(name: String, value: String?)] = []
    do {
      try fields.forEachPair(called: "form field") { pairs.append(($0, $1)) }
    } catch {
      return RequestBody(segments: [.data(Data())], problem: error.message, contentType: MediaType.form)
    }
    return .data(Data(PercentEncoding.pairs(pairs).utf8), contentType: MediaType.form)
  }

  /// A file, or a range of its bytes. It is read again for each redirect and retry.
  ///
  /// It is measured when the load starts, and opened when its turn comes. If it is rewritten while it is being
  /// sent, or replaced before that, the load fails as `file` and the server never gets the last bytes. Appending to
  /// it does no harm. A file that does not know its size, as in `/proc`, is read into memory, up to 16 MiB.
  public static func file(_ url: URL, range: Range<Int64>? = nil, contentType: String? = nil) -> RequestBody {
    RequestBody(
      segments: [.file(path: url.path(percentEncoded: false), range: range)],
      problem: url.isFileURL ? nil : "the file to upload needs a file URL", contentType: contentType)
  }

  /// The chunks of a sequence, which is read once: a redirect or retry that needs it again fails.
  ///
  /// With a `length`, the request has a `Content-Length` and fails if the sequence gives more or less.
  public static func stream<Chunks: AsyncSequence & Sendable>(
    _ chunks: Chunks, length: Int64? = nil, contentType: String? = nil
  ) -> RequestBody where Chunks.Element: Sequence<UInt8>, Chunks.AsyncIterator: SendableMetatype {
    stream(chunks, length: length, contentType: contentType, isRepeatable: false)
  }

  static func stream<Chunks: AsyncSequence & Sendable>(
    _ chunks: Chunks, length: Int64?, contentType: String? = nil, isRepeatable: Bool
  ) -> RequestBody where Chunks.Element: Sequence<UInt8>, Chunks.AsyncIterator: SendableMetatype {
    let source = SequenceSource(isRepeatable: isRepeatable) { emit in
      for try await chunk in chunks { try await emit(chunk as? Data ?? Data(chunk)) }
    }
    return RequestBody(
      segments: [.sequence(source, length: length)],
      problem: (length ?? 0) < 0 ? "the upload's length is negative" : nil, contentType: contentType)
  }

  /// This body, compressed and sent with `Content-Encoding: gzip`. Use it only for a server that is known to accept that.
  ///
  /// Bytes in memory are compressed now. Any other body is compressed as it is sent, without a `Content-Length`,
  /// and its progress counts the bytes before compression.
  public func gzipped() -> RequestBody {
    guard !isGzipped else { return self }
    var body = self
    body.remake = remake.map { remake in { @Sendable in remake($0).gzipped() } }
    guard problem == nil else { return body }
    guard let data else {
      body.compression = .whileSending
      return body
    }
    do {
      body.segments = [.data(try Deflater().encode(data, flush: .finish))]
      body.compression = .done(original: data)
    } catch {
      body.problem = error.message
    }
    return body
  }

  /// This body, reporting how much of it has been handed to the connection.
  ///
  /// If the whole body is sent, the last report comes before the load returns.
  public func reportingProgress(_ handler: @escaping ProgressHandler) -> RequestBody {
    var body = self
    body.progress = handler
    return body
  }

  /// The bytes, if they are one block in memory.
  public var data: Data? {
    if segments.count == 1, case .data(let data) = segments[0] { data } else { nil }
  }

  /// False once a one-shot sequence in the body has been read.
  public var canBeSent: Bool {
    segments.allSatisfy { if case .sequence(let source, _) = $0 { !source.isSpent } else { true } }
  }

  /// Passes the body to `consume` in chunks, as a decorator that signs it needs.
  ///
  /// This uses up a one-shot sequence.
  public func read(_ consume: (Data) async throws -> Void) async throws {
    var quiet = self
    quiet.progress = nil
    try await OpenedBody(quiet).produce(consume)
  }

  /// Says only where the content is.
  public var description: String { data.map { "\($0.count) bytes" } ?? "streamed body" }
  /// Hides the content from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  var bytesInMemory: [Data] {
    if case .done(let original) = compression { return [original] }
    return segments.compactMap { if case .data(let data) = $0 { data } else { nil } }
  }

  package var isGzipped: Bool { if case .none = compression { false } else { true } }
  package var isStreamed: Bool { data == nil }
  package var isOneShot: Bool {
    segments.contains { if case .sequence(let source, _) = $0 { !source.isRepeatable } else { false } }
  }
  package var hasFile: Bool { segments.contains { if case .file = $0 { true } else { false } } }
  package var reportsProgress: Bool { progress != nil }

  package static func spentError(neededFor purpose: String) -> TransportError {
    TransportError(
      kind: .invalidRequest,
      message:
        "the body is a one-shot stream that was already read, so it cannot be sent again for \(purpose). "
        + "Upload from a file or from memory to allow that.")
  }
}

final class SequenceSource: Sendable {
  typealias Producer = @Sendable (_ emit: (Data) async throws -> Void) async throws -> Void

  private let producer: Locked<Producer?>

  let isRepeatable: Bool

  init(isRepeatable: Bool, _ producer: @escaping Producer) {
    self.isRepeatable = isRepeatable
    self.producer = Locked(producer)
  }

  var isSpent: Bool { producer.withLock { $0 == nil } }

  func take() -> Producer? { producer.withLock { isRepeatable ? $0 : $0.take() } }
}
