import EndpointCore

/// The body of one hop's request, as it goes out.
struct Sending {
  let body: OutgoingBody?
  private(set) var byteCount: Int64 = 0
  /// Paused until the source gives more.
  private(set) var isStarved: Bool = false
  /// Whether curl has taken the last byte.
  private(set) var hasEnded: Bool = false
  private var feed: UploadFeed?
  private var hasNewInput: Bool = false

  init(_ body: OutgoingBody?) { self.body = body }

  var isProduced: Bool { if case .produced = body { true } else { false } }
  var hasStartedSource: Bool { feed != nil }

  /// A small body goes out with the headers.
  mutating func noteHeadersSent() { if !isProduced { byteCount = body?.length ?? 0 } }

  mutating func read(into buffer: UnsafeMutableRawBufferPointer, orCall wake: @escaping @Sendable () -> Void)
    -> UploadFeed.Reading
  {
    guard case .produced(let source) = body else { return .bytes(0) }
    let feed = feed ?? UploadFeed(source, wake: wake)
    self.feed = feed
    let reading = feed.read(into: buffer)
    if case .bytes(let count) = reading {
      byteCount += Int64(count)
      hasEnded = count == 0 || byteCount == source.length
    }
    if case .starved = reading { isStarved = true }
    return reading
  }

  mutating func resume() { isStarved = false }

  mutating func noteInput() { hasNewInput = true }

  /// Whether input has come since the last call.
  mutating func takeNewInput() -> Bool { exchange(&hasNewInput, with: false) }

  mutating func stopSource() { feed.take()?.cancel() }

  mutating func rewind() {
    stopSource()
    byteCount = 0
    hasEnded = false
  }
}
