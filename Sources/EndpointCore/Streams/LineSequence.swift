import Foundation

extension ResponseStream {
  /// The body's lines, without their LF, CRLF or CR.
  ///
  /// Text is read by its byte-order mark, or else its charset, or else as UTF-8. A byte that does not fit throws `invalidResponse`.
  public var lines: LineSequence<String> { lines(maxBytes: Self.defaultItemLimit) }

  /// The body's lines, each of at most `maxBytes`.
  public func lines(maxBytes: Int) -> LineSequence<String> {
    LineSequence(stream: self, limit: maxBytes, isJSON: false) { line, number in
      guard let text = String(validating: line, as: UTF8.self) else {
        throw TransportError(
          kind: .invalidResponse,
          message:
            "line \(number) is not UTF-8, and the body names no other charset that is known here. Read the stream itself to get its bytes."
        )
      }
      return text
    }
  }

  /// One value for each line of newline-delimited JSON. Blank lines are skipped.
  ///
  /// Without a `decoder`, that of the endpoint or the client is used. A line that does not decode throws `invalidResponse`, naming the line and the key path.
  public func jsonLines<Value: Decodable & SendableMetatype>(
    of type: Value.Type = Value.self, decoder: (any JSONBodyDecoder)? = nil, maxBytes: Int = defaultItemLimit
  ) -> LineSequence<Value> {
    let decoder = decoder ?? source.decoder
    return LineSequence(stream: self, limit: maxBytes, isJSON: true) {
      [charset = headers.charset] line, number in
      guard !line.allSatisfy(\.isBlank) else { return nil }
      do {
        func decode() throws -> Value { try JSONCoding.decode(Value.self, from: Data(line), using: decoder) }
        return try charset == nil ? decode() : Charset.$ofResponse.withValue(charset, operation: decode)
      } catch let error as DecodingError {
        let message = "cannot decode line \(number) as \(Value.self): \(JSONCoding.explain(error))"
        throw TransportError(kind: .invalidResponse, message: message, causedBy: error)
      }
    }
  }
}

/// A stream's lines, as text or as decoded values.
public struct LineSequence<Element>: AsyncSequence, Sendable {
  let stream: ResponseStream
  let limit: Int
  let isJSON: Bool
  /// Nil skips the line.
  let convert: @Sendable (_ line: LineSplitter.Line, _ number: Int) throws -> Element?

  /// Starts reading.
  public func makeAsyncIterator() -> AsyncIterator {
    stream.reader.beginParsing()
    return AsyncIterator(
      sequence: self, splitter: LineSplitter(limit: limit),
      text: StreamText(stated: stream.headers.charset, isJSON: isJSON))
  }

  /// Reads the lines.
  public struct AsyncIterator: AsyncIteratorProtocol {
    let sequence: LineSequence
    var splitter: LineSplitter
    var text: StreamText
    var hasBodyEnded: Bool = false
    var hasEnded: Bool = false

    /// The next line's value, or nil at the body's proper end.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Element? {
      do {
        while !hasEnded {
          if Task.isCancelled { throw TransportError.cancelled }
          var found = try splitter.next()
          if found == nil { found = try await awaitLine() }
          guard let line = found else { break }
          let number = splitter.lineNumber
          if let element = try splitter.withLine(at: line, { try sequence.convert($0, number) }) {
            return element
          }
        }
        await sequence.stream.reader.finishParsing()
        return nil
      } catch {
        hasEnded = true
        await sequence.stream.reader.finishParsing(with: error)
        sequence.stream.cancel()
        throw await sequence.stream.source.report(error)
      }
    }

    private nonisolated(nonsending) mutating func awaitLine() async throws -> Range<Int>? {
      while !hasEnded {
        if Task.isCancelled { throw TransportError.cancelled }
        if let line = try splitter.next() { return line }
        if let failure = text.failure { throw failure }
        guard !hasBodyEnded else {
          hasEnded = true
          return splitter.finish()
        }
        let chunk = try await sequence.stream.reader.next()
        hasBodyEnded = chunk == nil
        splitter.feed(text.convert(chunk))
      }
      return nil
    }
  }
}
