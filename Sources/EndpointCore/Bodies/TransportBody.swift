import Foundation

/// A response's body that is not in memory, as a transport or a decorator sees it.
///
/// A body made from `Data` can be read any number of times. One from a sequence or a connection can be read
/// once, and throws the second time, so that it never passes for empty. A decorator that reads it must
/// therefore put another in its place:
///
/// ```swift
/// func counting(_ response: inout TransportResponse) {
///   guard let stream = response.stream else { return }
///   response.stream = TransportBody(stream.map { chunk in print(chunk.count); return chunk })
/// }
/// ```
///
/// Releasing a body that is still arriving, or cancelling the task that reads it, ends its transfer.
public struct TransportBody: AsyncSequence, Sendable, CustomStringConvertible, CustomReflectable {
  enum Storage {
    case bytes(Data)
    /// Whoever reads it takes the reader, so that a response which is kept holds no connection.
    case once(Locked<BodyReader?>)
    case file(StagedFile)
  }

  let storage: Storage

  /// These bytes, for any number of readers.
  public init(_ data: Data) { storage = .bytes(data) }

  /// The chunks of a sequence, which is read when the body is, and at most one chunk ahead.
  ///
  /// If the sequence throws anything but a ``TransportError``, the reader gets an `interrupted` error with
  /// that as its ``TransportError/underlyingError``.
  public init<Chunks: AsyncSequence & Sendable>(_ chunks: Chunks)
  where Chunks.Element == Data, Chunks.AsyncIterator: SendableMetatype {
    self.init(
      reader: BodyReader(Self.pipe { write in for try await chunk in chunks { try await write(chunk) } }))
  }

  package init(reader: BodyReader) { storage = .once(Locked(reader)) }

  init(file: StagedFile) { storage = .file(file) }

  /// Says nothing of the content.
  public var description: String { "TransportBody" }
  /// Hides the content from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }

  /// Starts reading.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(reader: Result(catching: open)) }

  /// Reads the chunks.
  public struct AsyncIterator: AsyncIteratorProtocol {
    let reader: Result<BodyReader, TransportError>

    /// The next chunk, which is never empty, or nil at the body's proper end.
    public mutating func next(isolation: isolated (any Actor)? = #isolation) async throws -> Data? {
      try await reader.get().next()
    }
  }

  /// The reader of a body that may still be arriving, if nobody has taken it.
  package var unreadReader: BodyReader? {
    if case .once(let slot) = storage { slot.withLock { $0 } } else { nil }
  }

  package func open() throws(TransportError) -> BodyReader {
    switch storage {
    case .bytes(let data): return BodyReader(BodyPipe(whole: data))
    case .once(let slot):
      guard let reader = slot.withLock({ $0.take() }) else {
        throw .reusedBody("its stream was already read")
      }
      return reader
    case .file(let staged):
      guard let file = staged.file else { throw .reusedBody("its file was already delivered") }
      return BodyReader(
        Self.pipe { write in
          // Releasing the staged file would delete it.
          defer { withExtendedLifetime(staged) {} }
          try await file.produce(0..<Int64(try file.status().st_size), write)
        })
    }
  }

  package static func pipe(
    _ producer: @escaping @Sendable (_ write: (Data) async throws -> Void) async throws -> Void
  ) -> BodyPipe {
    BodyPipe(capacity: 1) { write throws(TransportError) in
      do {
        try await producer(write)
      } catch {
        throw TransportError(matching: error)
          ?? TransportError(
            kind: .interrupted, message: "the body's source threw \(type(of: error))", causedBy: error)
      }
    }
  }
}

extension TransportError {
  static func reusedBody(_ problem: String) -> TransportError {
    TransportError(
      kind: .invalidResponse,
      message: "a decorator returned a response, but \(problem). To use a body again, keep its bytes and set "
        + "response.stream to a new TransportBody.")
  }
}
