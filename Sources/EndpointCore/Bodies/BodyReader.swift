import Foundation
import Synchronization

/// The reading end of a response's body. Releasing it ends the transfer.
package final class BodyReader: Sendable {
  package typealias Observer = @Sendable (BodyEnding) async -> Void

  private struct State {
    var observers: [Observer] = []
    var alarm: Alarm?
  }

  /// Behind a fast sender a reader never has to wait, and would keep its actor or thread from all others.
  private static let bytesPerTurn: Int64 = 1 << 20

  private let source: any BodySource
  private let state: Locked<State> = Locked(State())
  private let isReading: Atomic<Bool> = Atomic(false)
  private let awaitsParser: Atomic<Bool> = Atomic(false)
  private let byteCount: Atomic<Int64> = Atomic(0)

  package init(_ source: any BodySource) { self.source = source }

  deinit { close(with: .readerLeft) }

  /// Called once, when the body has ended or been dropped. A reader that meets the end waits for it.
  package func observeEnd(_ observer: @escaping Observer) { state.withLock { $0.observers.append(observer) } }

  /// The metrics count the bytes that were read here, which are the decoded ones.
  package var ending: BodyEnding? {
    source.ending?.map { metrics in
      var metrics = metrics
      metrics?.bytesReceived = byteCount.load(ordering: .relaxed)
      return metrics
    }
  }

  /// The whole transfer's metrics, or else `metrics` with the bytes that were read.
  package func finalMetrics(or metrics: TransferMetrics) -> TransferMetrics {
    let cache = metrics.cache
    var metrics = (try? source.ending?.get()) ?? metrics
    metrics.cache = cache
    metrics.bytesReceived = byteCount.load(ordering: .relaxed)
    return metrics
  }

  /// Whether what is still buffered will be followed by an error.
  var hasFailed: Bool { if case .failure? = source.ending { true } else { false } }

  var hasArrivedWhole: Bool { if case .success? = source.ending { true } else { false } }

  /// Ends the body with `error` if it is still arriving after `delay`.
  func fail(after delay: Duration, by clock: (any LimitClock)? = nil, with error: TransportError) {
    let alarm = Alarm(after: delay, by: clock) { [source] in
      if source.ending == nil { source.abandon(with: error) }
    }
    state.withLock { $0.alarm = alarm }
  }

  package nonisolated(nonsending) func next() async throws(TransportError) -> Data? {
    var chunk: [UInt8] = []
    return try await refill(&chunk) ? Data(chunk) : nil
  }

  /// Replaces `chunk` with the next one, reusing its memory. Returns false at the end.
  package nonisolated(nonsending) func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    guard !isReading.exchange(true, ordering: .acquiring) else {
      throw TransportError(kind: .invalidRequest, message: "two tasks are reading one stream")
    }
    defer { isReading.store(false, ordering: .releasing) }
    do {
      guard try await source.refill(&chunk) else {
        if !awaitsParser.load(ordering: .relaxed) { await takeNotice()?() }
        return false
      }
      let (before, after) = byteCount.wrappingAdd(Int64(chunk.count), ordering: .relaxed)
      if before / Self.bytesPerTurn != after / Self.bytesPerTurn { await Task.yield() }
      return true
    } catch {
      await takeNotice()?()
      throw error
    }
  }

  /// The last bytes may not parse. So the observers hear of the end only from `finishParsing`, or when this is released.
  func beginParsing() { awaitsParser.store(true, ordering: .relaxed) }

  /// An error counts even if the body itself was whole.
  func finishParsing(with error: (any Error)? = nil) async {
    let failure = error.map { TransportError(matching: $0) ?? TransportError(kind: .invalidResponse) }
    await takeNotice(failure ?? .cancelled, overridesEnding: failure != nil)?()
  }

  /// The start of the body, for an error to keep.
  package func errorBody() async -> Data {
    var collector = BodyCollector(.dispensable(limit: BodyPlan.errorBodyLimit))
    fail(after: .seconds(2), with: .cancelled)
    try? await collector.append(contentsOf: self)
    await takeNotice()?()
    return collector.data
  }

  package func close(with error: TransportError = .cancelled) {
    if let notice = takeNotice(error) {
      Task(executorPreference: WorkerExecutor.background, operation: notice)
    }
  }

  /// Ends the body, and returns the work of telling the observers, if that is still to do.
  private func takeNotice(_ error: TransportError = .cancelled, overridesEnding: Bool = false) -> (
    @Sendable () async -> Void
  )? {
    source.abandon(with: error)
    let observers = state.withLock { exchange(&$0, with: State()) }.observers
    guard !observers.isEmpty else { return nil }
    return { [ending = overridesEnding ? .failure(error) : ending ?? .failure(error)] in
      for observer in observers { await observer(ending) }
    }
  }
}
