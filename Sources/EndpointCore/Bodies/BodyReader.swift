import Foundation
import Synchronization

/// The reading end of a streamed body. Releasing it ends the transfer.
package final class BodyReader: Sendable {
  package typealias Observer = @Sendable (Result<TransferMetrics, TransportError>) async -> Void

  private let pipe: BodyPipe
  private let observers: Locked<[Observer]> = Locked([])
  private let isReading: Atomic<Bool> = Atomic(false)

  package init(_ pipe: BodyPipe) { self.pipe = pipe }

  package convenience init(whole body: Data) {
    self.init(BodyPipe(capacity: .max))
    body.withUnsafeBytes { _ = pipe.offer($0.bindMemory(to: UInt8.self)) }
    pipe.finish(.success(TransferMetrics()))
  }

  deinit { close() }

  /// Called once, on the reader's side, when the body has ended or been dropped.
  package func observeEnd(_ observer: @escaping Observer) { observers.withLock { $0.append(observer) } }

  /// The whole transfer's metrics, once it has ended well.
  package var finalMetrics: TransferMetrics? { try? pipe.end?.get() }

  /// Whether what is still buffered will be followed by an error.
  var hasFailed: Bool { if case .failure? = pipe.end { true } else { false } }

  package func next() async throws(TransportError) -> Data? {
    var chunk: [UInt8] = []
    return try await refill(&chunk) ? Data(chunk) : nil
  }

  /// Replaces `chunk` with the next one, reusing its memory. Returns false at the end.
  func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    guard !isReading.exchange(true, ordering: .acquiring) else {
      throw TransportError(kind: .invalidRequest, message: "two tasks are reading one stream")
    }
    defer { isReading.store(false, ordering: .releasing) }
    do {
      let hasMore = try await pipe.refill(&chunk)
      if !hasMore { await takeNotice()?() }
      return hasMore
    } catch {
      await takeNotice()?()
      throw error
    }
  }

  /// The start of the body, for an error to keep.
  package func errorBody() async -> Data {
    var body = Data()
    let patience = Alarm(after: .seconds(2)) { [pipe] in pipe.abandon() }
    while body.count < TransportResponse.errorBodyLimit, let chunk = try? await next() { body.append(chunk) }
    patience.cancel()
    close()
    return body.prefix(TransportResponse.errorBodyLimit)
  }

  package func close() {
    if let notice = takeNotice() { Task(executorPreference: WorkerExecutor.background, operation: notice) }
  }

  /// Ends the body, and returns the work of telling the observers, if that is still to do.
  private func takeNotice() -> (@Sendable () async -> Void)? {
    pipe.abandon()
    let waiting = observers.withLock { exchange(&$0, with: []) }
    guard !waiting.isEmpty else { return nil }
    return { [ending = pipe.end ?? .failure(.cancelled)] in
      for observer in waiting { await observer(ending) }
    }
  }
}
