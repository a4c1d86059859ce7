/// The first stage below the decorators: one attempt at a request, with its checks and its log entry.
package final class Attempt: BuiltInTransport {
  package let transportContext: TransportContext
  package let hasUserCodeBelow: Bool
  private let hop: Hop
  private let next: DownloadStage

  /// `hop` exchanges one request for one response, whose body is in memory or a stream.
  package convenience init(above hop: any HTTPTransport, context: TransportContext) {
    let identities = IdentityRule(transport: context)
    let cache = context.cache.map {
      CacheStage($0, next: Hop(hop, doing: .passGate, identities: identities), identities: identities)
    }
    let work: Hop.Work = cache == nil ? [.complete, .passGate] : .complete
    self.init(above: Hop(cache ?? hop, doing: work, identities: identities))
  }

  private init(above hop: Hop) {
    self.hop = hop
    transportContext = hop.identities.transport
    hasUserCodeBelow = hop.hasUserCode
    next = Self.stages(above: hop, in: transportContext)
  }

  /// All stages below this one, from the last to the first. Each calls the one before it in this list.
  private static func stages(above hop: Hop, in transport: TransportContext) -> DownloadStage {
    let decoding = Decoding(next: hop, transport: transport)
    let redirects = Redirects(next: decoding, transport: transport)
    return DownloadStage(next: redirects, identities: hop.identities)
  }

  /// The same stages, with a user's decorator around each hop.
  package func decoratingHops(_ decorate: (any HTTPTransport) -> any HTTPTransport) -> Attempt {
    let decorated = decorate(CheckedHop(hop: hop, transportContext: transportContext))
    return Attempt(above: Hop(decorated, doing: [], identities: hop.identities))
  }

  package func send(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard request.joinLoad(in: transportContext) else { return try await sendAsLoad(request) }
    let step = begin(&request)
    var response: TransportResponse
    do {
      try request.validate()
      try transportContext.attempts?.enter()
      defer { transportContext.attempts?.leave() }
      response = try await next.send(request)
    } catch {
      throw await end(step, of: request, with: error)
    }
    if step != nil || response.attachment != nil || wantsLog(of: request) || outlastsLoad(request) {
      await end(step, of: request, with: &response)
    } else {
      response.noteSent(request)
    }
    return response
  }

  // These are kept out of `send`, so that their locals are not part of every waiting load.
  @inline(never) private func begin(_ request: inout TransportRequest) -> RunningStep? {
    request.renewUpgradeKey()
    request.addBoundary()
    return request.startStep(.attempt)
  }

  @inline(never) private func end(_ step: RunningStep?, of request: TransportRequest, with error: any Error)
    async -> any Error
  {
    request.load.progress?.note(error)
    await request.load.progress?.takeVerdict(attempt: request.attempt)?.give(isAccepted: false)
    step?.end(with: error)
    if request.trace != nil { await TraceWriter.flush() }
    return await AttemptLog.record(error, of: request, in: transportContext)
  }

  @inline(never) private func end(
    _ step: RunningStep?, of request: TransportRequest, with response: inout TransportResponse
  ) async {
    if outlastsLoad(request) { await request.load.progress?.takeVerdict()?.accept(response) }
    step?.end(with: response)
    if request.trace != nil { await TraceWriter.flush() }
    response.noteSent(request)
    if response.attachment != nil { request.load.progress?.noteAttachment() }
    if response.attachment != nil || wantsLog(of: request) {
      await AttemptLog.record(response, to: request, in: transportContext)
    }
  }

  /// As when a decorator has left a task running.
  private func outlastsLoad(_ request: TransportRequest) -> Bool { request.load.progress?.isRunning == false }

  @inline(never) private func wantsLog(of request: TransportRequest) -> Bool {
    LogRoute(request.load.log, transportContext.log).wantsAttempts
  }
}

/// The hop as a user's decorator gets it. That may send a request which no attempt has checked.
private struct CheckedHop: BuiltInTransport {
  let hop: Hop
  let transportContext: TransportContext
  var hasUserCodeBelow: Bool { hop.hasUserCode }

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard request.joinLoad(in: transportContext) else { return try await sendAsLoad(request) }
    try request.validate()
    var response = try await hop.send(request)
    response.noteSent(request)
    return response
  }
}
