import EndpointCore
import Foundation

/// The response of one hop, as it comes in: its head, and its body into memory or a pipe.
struct Receiving {
  enum Verdict {
    case taken
    /// Nothing was taken, as the reader is behind.
    case full
    /// Nothing was taken, as this round's allowance is used up.
    case yields
    /// The body has been cut at its limit, and no more is wanted.
    case cut
  }

  /// How the server ended its side of an HTTP/2 stream, where curl's trace shows that.
  enum StreamEnding {
    case ended, reset
  }

  private static let tinyChunkBytes: Int = 256
  private static let longestDiscarding: Nanoseconds = .second / 10
  private static let maxDiscardedBytes: Int = 1 << 20
  private(set) var head: ResponseHead
  private(set) var byteCount: Int = 0
  private(set) var isYielding: Bool = false
  private(set) var pipe: BodyPipe?
  /// When to give up on the end of a body that nobody reads.
  private(set) var discardingEnd: Nanoseconds = .max
  private var discardingLimit: Int = .max
  private var plan: BodyPlan?
  private var collector: BodyCollector?
  private var trailerSlot: Locked<HeaderFields>?
  private var isTruncated: Bool = false
  private var streamEnding: StreamEnding?
  private var tinyChunks: RoundAllowance = RoundAllowance(limit: 1024)

  init(allowsSwitch: Bool = false) { head = ResponseHead(allowsSwitch: allowsSwitch) }

  var wasReset: Bool { streamEnding == .reset }
  var hasStreamEnded: Bool { streamEnding == .ended }

  /// An error status or a redirect stands even if its body is cut off, and so does a body that we cut ourselves.
  var standsWithoutRest: Bool { isTruncated || plan?.isDispensable == true }

  /// Whether the head proves that all of the body has come.
  func isWhole(for method: RequestMethod) -> Bool {
    guard head.isComplete, !isYielding, !isTruncated else { return false }
    guard hasBody(for: method) else { return true }
    return head.contentLength == Int64(byteCount) && head.headers["Transfer-Encoding"] == nil
  }

  /// Whether neither a length nor chunks say where the body ends.
  func lacksLength(for method: RequestMethod) -> Bool {
    head.contentLength == nil && hasBody(for: method)
      && !isChunked
  }

  /// Beside a `Transfer-Encoding` such as `identity`, some libcurls ignore the length.
  func isShortOfLength(for method: RequestMethod) -> Bool {
    head.contentLength ?? 0 > byteCount && hasBody(for: method) && !isChunked
  }

  private var isChunked: Bool { head.headers.lists("chunked", in: "Transfer-Encoding") }

  private func hasBody(for method: RequestMethod) -> Bool {
    method != .head && head.status != 204 && head.status != 304
  }

  func makeResponse() -> TransportResponse {
    var response = TransportResponse(
      statusCode: head.status, headers: head.headers, body: collector?.data ?? Data())
    response.isTruncated = isTruncated
    if let trailerSlot { response.trailerSlot = trailerSlot } else { response.trailers = head.trailers }
    return response
  }

  mutating func take(headerLine line: UnsafeBufferPointer<UInt8>, limit: Int) throws(TransportError) {
    try head.take(line, limit: limit)
  }

  /// `pipe` is for a plan that streams.
  mutating func beginBody(by plan: BodyPlan, into pipe: BodyPipe?) {
    self.plan = plan
    self.pipe = pipe
    if pipe == nil {
      collector = BodyCollector(plan, announcedLength: head.contentLength)
    } else {
      trailerSlot = Locked(HeaderFields())
    }
  }

  mutating func take(body bytes: UnsafeBufferPointer<UInt8>, in rounds: RoundCounter) throws(TransportError)
    -> Verdict
  {
    // Curl takes in up to a hundred buffers at a time, which may be a million calls. HTTP/2 has `TLSWatcher`.
    if bytes.count < Self.tinyChunkBytes && head.version != .http2 {
      tinyChunks.spend(1, in: rounds)
      isYielding = tinyChunks.isSpent(in: rounds)
      if isYielding { return .yields }
    }
    // Curl passes a cut-off header line on as if it were the body.
    guard let plan else { return .taken }
    if let pipe {
      guard bytes.count <= plan.limit - byteCount else { throw plan.tooLarge }
      guard byteCount <= discardingLimit else { throw .cancelled }
      guard pipe.offer(bytes) == .taken else { return .full }
    } else if try collector?.append(bytes) == false {
      byteCount = plan.limit
      isTruncated = true
      return .cut
    }
    byteCount += bytes.count
    return .taken
  }

  /// The pipe has been abandoned, and drops what it is offered.
  mutating func beginDiscarding(at now: Nanoseconds) {
    discardingEnd = now + Self.longestDiscarding
    discardingLimit = byteCount + Self.maxDiscardedBytes
  }

  mutating func stopYielding() { isYielding = false }

  mutating func acceptCut() { isTruncated = true }

  /// A reset after the stream's proper end does no harm.
  mutating func note(_ ending: StreamEnding) { if streamEnding != .ended { streamEnding = ending } }

  mutating func noteNewStream() { streamEnding = nil }

  /// The pipe's callbacks hold the transfer, so the transfer lets go of it at its end.
  mutating func takePipe() -> BodyPipe? {
    trailerSlot?.withLock { [head] in $0 = head.trailers }
    return pipe.take()
  }
}
