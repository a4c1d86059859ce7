/// Asks for further ranges of the very version that a download's first answer has.
struct RangeSource: Sendable {
  /// The server has answered with anything but such a range.
  struct Refusal: Error {
    let response: TransportResponse
    /// Until when the server asks to be left alone.
    private(set) var waitEnd: Nanoseconds = .now
    /// Until when no further range is worth asking for. A busy server may only limit its connections.
    private(set) var pauseEnd: Nanoseconds = .max

    init(_ response: TransportResponse) {
      self.response = response
      guard isFailure else { return }
      let seconds = response.headers.requestedWait(isLimited: response.statusCode == 429, now: .current)
      let wait = HeaderFields.obeyedWait(ofSeconds: seconds)
      waitEnd = waitEnd.advanced(saturating: wait)
      if wait > 0 || response.statusCode == 429 || response.statusCode >= 500 { pauseEnd = waitEnd }
    }

    /// Whether it is an error of the kind that any request could get.
    var isFailure: Bool {
      response.statusCode >= 400 && response.statusCode != 412 && response.statusCode != 416
    }
  }

  let length: Int64
  let pause: RangePause = RangePause()
  private let request: TransportRequest
  private let validator: String
  private let identity: ResourceIdentity
  private let identities: IdentityRule
  private let exchange: DownloadAttempt.Exchange

  /// `request` is to lead where the first did, which had `identity`.
  init(
    like request: TransportRequest, identity: ResourceIdentity, validator: String, length: Int64,
    identities: IdentityRule, exchange: @escaping DownloadAttempt.Exchange
  ) {
    var request = request
    request.headers["If-None-Match"] = nil
    request.headers["If-Modified-Since"] = nil
    request.addHook(pause)
    self.request = request
    self.identity = identity
    self.validator = validator
    self.length = length
    self.identities = identities
    self.exchange = exchange
  }

  /// The body starts where the range does. It may end sooner.
  func open(_ range: Range<Int64>) async throws -> (body: BodyReader, end: Int64) {
    var ranged = request
    ranged.askForRange("\(range.lowerBound)-\(range.upperBound - 1)", ifStill: validator)
    let channel = DownloadChannel(isPaced: false, fileCount: 0)
    ranged.load.download = channel
    var response = try await exchange(ranged)
    let stream = response.stream
    defer { stream?.unreadReader?.close() }
    let answered = await identities.identity(
      of: response, to: ranged, lastHop: channel.lastHop.withLock { $0.take() })
    // There is no overlap to compare, so even what only grants access must be the same.
    guard response.statusCode == 206, let part = response.headers.range(ofVersion: validator),
      part.first == range.lowerBound, part.length == length,
      response.headers.contentLength.map({ $0 == part.last - part.first + 1 }) != false,
      answered.objectDigest == identity.objectDigest, answered.accessDigest == identity.accessDigest
    else {
      if response.statusCode >= 400 { await response.keepErrorBody() } else { response.attachment = nil }
      throw Refusal(response)
    }
    return (try response.openBody(), part.last + 1)
  }
}
