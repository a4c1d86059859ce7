/// A body that is decompressed as it is read, on the reader's task. So an unread one holds only compressed bytes.
///
/// Unchecked because `BodyReader` lets one task at a time into `refill`, which alone touches the variables.
final class DecodedBody: BodySource, @unchecked Sendable {
  /// About a millisecond of work.
  private static let stepsBetweenYields: Int = 8
  private let compressed: BodyReader
  private let plan: BodyPlan
  private let expiry: Nanoseconds
  private let ownEnding: Locked<BodyEnding?> = Locked(nil)
  private var decoder: ContentDecoder
  private var input: [UInt8] = []
  private var stepCount: Int = 0
  /// Where only the coding can show the end, no bytes at all are a cut and not an empty body.
  private var awaitsFirstByte: Bool

  init(
    _ compressed: BodyReader, decoder: ContentDecoder, plan: BodyPlan, expiry: Nanoseconds, mayBeEmpty: Bool
  ) {
    awaitsFirstByte = !mayBeEmpty
    self.compressed = compressed
    self.decoder = decoder
    self.plan = plan
    self.expiry = expiry
  }

  var ending: BodyEnding? { ownEnding.withLock { $0 } ?? compressed.ending }

  func abandon(with error: TransportError) {
    ownEnding.withLock { $0 = $0 ?? .failure(error) }
    compressed.close(with: error)
  }

  /// Inflating is kept off the reader's actor.
  @concurrent func refill(_ chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    do {
      return try await decode(into: &chunk)
    } catch var error {
      error.metrics = error.metrics ?? (try? compressed.ending?.get())
      abandon(with: error)
      throw error
    }
  }

  private func decode(into chunk: inout [UInt8]) async throws(TransportError) -> Bool {
    while true {
      if let ending = ownEnding.withLock({ $0 }) { return try ending.map { _ in false }.get() }
      if Task.isCancelled { throw .cancelled }
      let step = try decoder.step(into: &chunk)
      if step == .needsInput {
        try await fetchInput()
        continue
      }
      guard expiry > .now else {
        throw TransportError(
          kind: .interrupted,
          message:
            "the total time ran out while the body was being decompressed. Raise Timeouts.total if it needs longer.",
          timeout: .total)
      }
      guard plan.truncates || decoder.outputByteCount <= plan.limit else { throw plan.tooLarge }
      stepCount += 1
      if stepCount.isMultiple(of: Self.stepsBetweenYields) { await Task.yield() }
      if step == .output { return true }
    }
  }

  private func fetchInput() async throws(TransportError) {
    guard try await !compressed.refill(&input) else {
      awaitsFirstByte = false
      return decoder.feed(&input)
    }
    if awaitsFirstByte {
      throw TransportError(kind: .interrupted, message: "the response was cut short before its body")
    }
    try decoder.finish()
    let ending = compressed.ending
    ownEnding.withLock { $0 = $0 ?? ending ?? .success(nil) }
  }
}
