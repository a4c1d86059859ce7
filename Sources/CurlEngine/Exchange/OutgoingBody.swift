import EndpointCore
import Foundation

/// A request's body in the form that curl will get it.
enum OutgoingBody: Sendable {
  /// Small enough to go out with the headers.
  case small(Data)
  case produced(OpenedBody)

  init(_ body: RequestBody, idleLimit: Nanoseconds, in context: TransportContext) async throws {
    if let data = body.data, data.count <= 64 << 10, !body.reportsProgress {
      self = .small(data)
      return
    }
    let opened = try await OpenedBody(body)
    // Curl never reads an empty body, so its source would go unchecked.
    if opened.length == 0 { try await Self.drain(opened, idleLimit: idleLimit, in: context) }
    self = opened.length == 0 ? .small(Data()) : .produced(opened)
  }

  private static func drain(_ body: OpenedBody, idleLimit: Nanoseconds, in context: TransportContext)
    async throws
  {
    let ended = Promise<Void>()
    let source = Task(executorPreference: WorkerExecutor.background) {
      do { ended.settle(.success(try await body.produce { _ in })) } catch { ended.settle(.failure(error)) }
    }
    defer { source.cancel() }
    let message = "the upload's source, of length 0, did not end within \(idleLimit.readableText)"
    let timeout = TransportError(kind: .interrupted, message: message, timeout: .idle, requestWasSent: false)
    try await context.untilShutdown {
      try await ended.value(within: .nanoseconds(idleLimit), or: .failure(timeout))
    }
  }

  var length: Int64? {
    switch self {
    case .small(let data): Int64(data.count)
    case .produced(let body): body.length
    }
  }
}

/// A bounded buffer between the task that produces a body and the loop, which must not wait for it.
final class UploadFeed: Sendable {
  enum Reading {
    /// Zero is the end.
    case bytes(Int)
    /// Nothing yet. `wake` says when to ask again.
    case starved
    case failed(TransportError)
  }

  private struct State {
    var chunks: FIFO<Data> = FIFO()
    var current: Data = Data()
    var byteCount: Int = 0
    var end: Reading?
    var producer: Promise<Void>?
    var isLoopWaiting: Bool = false
    var task: Task<Void, Never>?
  }

  private static let capacity: Int = 512 << 10
  private let state: Locked<State> = Locked(State())
  private let wake: @Sendable () -> Void

  init(_ body: OpenedBody, wake: @escaping @Sendable () -> Void) {
    self.wake = wake
    let task = Task(executorPreference: WorkerExecutor.background) {
      do {
        try await body.produce(self.put)
        self.update { $0.end = .bytes(0) }
      } catch {
        let cause = TransportError(
          kind: .invalidRequest, message: "the upload's source threw \(type(of: error))", causedBy: error)
        self.update { $0.end = .failed(error as? TransportError ?? cause) }
      }
    }
    state.withLock { $0.task = task }
  }

  /// The source may react to its cancellation with code of its own, so that happens off the loop.
  func cancel() {
    if let task = state.withLock({ $0.task.take() }) { WorkerExecutor.background.run { task.cancel() } }
  }

  func read(into buffer: UnsafeMutableRawBufferPointer) -> Reading {
    let (reading, producer) = state.withLock { state -> (Reading, Promise<Void>?) in
      if case .failed? = state.end { return (state.end ?? .starved, nil) }
      var filled = 0
      while filled < buffer.count, let chunk = state.current.isEmpty ? state.chunks.popFirst() : state.current
      {
        let count = min(chunk.count, buffer.count - filled)
        chunk.copyBytes(to: UnsafeMutableRawBufferPointer(rebasing: buffer[filled...]), count: count)
        (state.current, filled) = (chunk.dropFirst(count), filled + count)
      }
      state.byteCount -= filled
      state.isLoopWaiting = filled == 0 && state.end == nil
      let producer = state.byteCount <= Self.capacity / 2 ? state.producer.take() : nil
      return (filled > 0 ? .bytes(filled) : state.end ?? .starved, producer)
    }
    producer?.settle(.success(()))
    return reading
  }

  private func put(_ chunk: Data) async throws {
    try Task.checkCancellation()
    var room: Promise<Void>?
    update { state in
      state.chunks.append(chunk)
      state.byteCount += chunk.count
      if state.byteCount >= Self.capacity { room = Promise() }
      state.producer = room
    }
    try await room?.value
  }

  private func update(_ change: (inout State) -> Void) {
    let wakes = state.withLock { state in
      change(&state)
      defer { state.isLoopWaiting = false }
      return state.isLoopWaiting
    }
    if wakes { wake() }
  }
}
