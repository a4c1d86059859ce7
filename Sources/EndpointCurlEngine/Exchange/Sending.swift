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

  /// Whether curl asks for it piece by piece.
  var isProduced: Bool { if case .small = body { false } else { body != nil } }
  var hasStartedSource: Bool { feed != nil }

  /// A small body goes out with the headers.
  mutating func noteHeadersSent() { if !isProduced { byteCount = body?.length ?? 0 } }

  mutating func read(into buffer: UnsafeMutableRawBufferPointer, orCall wake: @escaping @Sendable () -> Void)
    -> UploadFeed.Reading
  {
    let reading: UploadFeed.Reading
    switch body {
    case .small, nil: return .bytes(0)
    case .large(let data):
      reading = .bytes(data.dropFirst(Int(byteCount)).prefix(buffer.count).copyBytes(to: buffer))
    case .produced(let source):
      let feed = feed ?? UploadFeed(source, wake: wake)
      self.feed = feed
      reading = feed.read(into: buffer)
    }
    if case .bytes(let count) = reading {
      byteCount += Int64(count)
      hasEnded = count == 0 || byteCount == body?.length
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
