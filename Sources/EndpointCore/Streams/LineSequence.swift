import Foundation

extension ResponseStream {
  /// The body's lines, without their LF, CRLF or CR. Bytes that are not in its charset, by default UTF-8, become U+FFFD.
  public var lines: LineSequence<String> { lines(maxBytes: Self.defaultItemLimit) }

  /// The body's lines, each of at most `maxBytes`.
  public func lines(maxBytes: Int) -> LineSequence<String> {
    LineSequence(stream: self, limit: maxBytes) { [charset = headers.charset] line, _ in
      charset.flatMap { try? Charset.text(of: Data(line), in: $0) } ?? String(bytes: line)
    }
  }

  /// One value for each line of newline-delimited JSON. Blank lines are skipped.
  ///
  /// A line that does not decode throws `invalidResponse`, naming the line and the key path.
  public func jsonLines<Value: Decodable & SendableMetatype>(
    of type: Value.Type = Value.self, decoder: JSONDecoder? = nil, maxBytes: Int = defaultItemLimit
  ) -> LineSequence<Value> {
    let decoder = decoder ?? JSONCoding.decoder()
    return LineSequence(stream: self, limit: maxBytes) { [charset = headers.charset] line, number in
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
  /// Nil skips the line.
  let convert: @Sendable (_ line: [UInt8], _ number: Int) throws -> Element?

  /// Starts reading.
  public func makeAsyncIterator() -> AsyncIterator {
    AsyncIterator(sequence: self, splitter: LineSplitter(limit: limit))
  }

  /// Reads the lines.
  public struct AsyncIterator: AsyncIteratorProtocol {
    let sequence: LineSequence
    var splitter: LineSplitter
    var hasEnded: Bool = false

    /// The next line's value, or nil at the body's proper end.
    public mutating func next() async throws -> Element? {
      do {
        while let line = try await nextLine() {
          if let element = try sequence.convert(line, splitter.lineNumber) { return element }
        }
        return nil
      } catch {
        hasEnded = true
        sequence.stream.cancel()
        throw await sequence.stream.source.report(error)
      }
    }

    private mutating func nextLine() async throws -> [UInt8]? {
      while !hasEnded {
        if Task.isCancelled { throw TransportError.cancelled }
        if let line = try splitter.next() { return line }
        guard let chunk = try await sequence.stream.reader.next() else {
          hasEnded = true
          return splitter.finish()
        }
        splitter.feed(chunk)
      }
      return nil
    }
  }
}
