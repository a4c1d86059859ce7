import EndpointCore
import Foundation

extension HTTPTransport {
  /// This transport, writing each exchange to a file that ``TestTransporter/init(replaying:)`` plays back.
  ///
  /// Put it directly around the `CurlTransport`, so that it sees the tokens that it must hide. Read a recording
  /// before you commit it: a secret under an ordinary name in a response cannot be recognized.
  ///
  /// A request's headers, user info and body are left out. Its query's values, and path segments that look like
  /// tokens, become 16-bit digests. A secret's value has no digest, and any value matches it. Any segment matches
  /// such a segment, and the same one is preferred. A secret path is kept only as its number of segments.
  ///
  /// In a response, these are replaced: cookies; headers, JSON strings, XML elements, form fields and links'
  /// parameters with a secret's name; a password in a URL or a connection string; a private key in PEM; and any
  /// secret of six bytes or more that it repeats. A UUID, a date, digits or base64 are replaced by a value of the
  /// same shape. A body that was changed no longer has its checksum.
  ///
  /// A secret's name has a word such as `token`, `secret`, `password`, `signature` or `session` in it. In a query
  /// or a form, `key`, `sig` and `code` count too. In a request's headers, so does any name with `auth` or ending
  /// in `key`. Plain words under a name such as `sessionTitle` stay. `secretNames` also hides the numbers and
  /// objects under its names.
  ///
  /// - Parameters:
  ///   - file: The recording, which is replaced. Its folder must exist.
  ///   - secretNames: Further names of parameters, headers and JSON fields to hide. A replay ignores the values of
  ///     such parameters, so this also serves for one that changes, such as a time.
  /// - Returns: The decorated transport.
  /// - Throws: A `file` error if the recording cannot be made.
  public func recording(to file: URL, secretNames: Set<String> = []) throws -> some HTTPTransport {
    RecordingTransport(
      next: NextTransport(self, showsDeadline: false),
      writer: try RecordingWriter(file, secretNames: secretNames))
  }
}

private struct RecordingTransport: BuiltInDecorator {
  let next: NextTransport
  let writer: RecordingWriter

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    try writer.checkEarlierWrites()
    var response: TransportResponse
    do {
      response = try await next.send(request)
    } catch let error as TransportError where error.kind != .cancelled && error.kind != .shutDown {
      try writer.write(request, response: nil, ending: error)
      throw error
    }
    guard let stream = response.stream else {
      try writer.write(request, response: response, body: response.body)
      return response
    }
    let copy = BodyReader(RecordedBody(try stream.open(), of: response, to: request, writer: writer))
    guard request.destination == .file else {
      response.stream = TransportBody(reader: copy)
      return response
    }
    // The file stays in the response, and is only read here.
    while try await copy.next() != nil {}
    return response
  }
}

/// Passes a body on, and writes its exchange when it ends or its reader leaves.
private final class RecordedBody: BodySource {
  private let reader: BodyReader
  private let request: TransportRequest
  private let head: TransportResponse
  private let writer: RecordingWriter
  /// Nil once the exchange is written.
  private let bytes: Locked<Data?> = Locked(Data())

  init(
    _ reader: BodyReader, of response: TransportResponse, to request: TransportRequest,
    writer: RecordingWriter
  ) {
    self.reader = reader
    self.request = request
    self.writer = writer
    var head = response
    head.stream = nil
    self.head = head
  }

  var ending: BodyEnding? { reader.ending }

  func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    do {
      guard try await reader.refill(&chunk) else {
        try write(ending: nil)
        return false
      }
    } catch {
      try write(ending: error)
      throw error
    }
    let count = bytes.withLock { [chunk] in
      $0?.append(contentsOf: chunk)
      return $0?.count ?? 0
    }
    guard count > RecordingWriter.maxBodyBytes else { return true }
    bytes.withLock { $0 = nil }
    throw RecordingWriter.tooLarge
  }

  func abandon(with error: TransportError) {
    // The writer keeps its error for the next request.
    try? write(ending: error)
    reader.close(with: error)
  }

  private func write(ending: TransportError?) throws(TransportError) {
    if let body = bytes.withLock({ $0.take() }) {
      try writer.write(request, response: head, body: body, ending: ending)
    }
  }
}
