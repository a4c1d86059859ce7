import EndpointCore

/// Hands curl, in pieces of its own size, a body that a task produces.
final class UploadFeed {
  enum Reading {
    /// Zero is the end.
    case bytes(Int)
    /// Nothing yet. `wake` says when to ask again.
    case starved
    case failed(TransportError)
  }

  private let pipe: BodyPipe
  private let wake: @Sendable () -> Void
  private var chunk: [UInt8] = []
  private var offset: Int = 0

  init(_ body: OpenedBody, wake: @escaping @Sendable () -> Void) {
    self.wake = wake
    pipe = BodyPipe(capacity: 512 << 10) { write throws(TransportError) in
      do {
        try await body.produce(write)
      } catch {
        throw error as? TransportError
          ?? TransportError(
            kind: .invalidRequest, message: "the upload's source threw \(type(of: error))", causedBy: error)
      }
    }
  }

  func cancel() { pipe.abandon(with: .cancelled) }

  func read(into buffer: UnsafeMutableRawBufferPointer) -> Reading {
    // What is still buffered of a body that has failed must not go out.
    if case .failure(let error)? = pipe.ending { return .failed(error) }
    if offset == chunk.count {
      offset = 0
      switch pipe.poll(&chunk, orCall: wake) {
      case .chunk: break
      case .nothingYet: return .starved
      case .end(.success): return .bytes(0)
      case .end(.failure(let error)): return .failed(error)
      }
    }
    let count = min(buffer.count, chunk.count - offset)
    chunk.withUnsafeBytes {
      buffer.copyMemory(from: UnsafeRawBufferPointer(rebasing: $0[offset..<(offset + count)]))
    }
    offset += count
    return .bytes(count)
  }
}
