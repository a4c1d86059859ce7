/// The first stage below the decorators: one attempt at a request, with its checks and its log entry.
package final class Attempt: BuiltInTransport {
  package let transportContext: TransportContext
  package let hasUserCodeBelow: Bool
  private let next: DownloadStage

  package init(next: DownloadStage, above hop: Hop) {
    self.next = next
    transportContext = hop.context
    hasUserCodeBelow = hop.hasUserCode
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
    if step != nil || needsEnding(request, response) {
      await end(step, of: request, with: &response)
    } else {
      response.noteSent(request)
    }
    return response
  }

  // These are kept out of `send`, so that their locals are not part of every waiting load.
  @inline(never) private func begin(_ request: inout TransportRequest) -> RunningStep? {
    if transportContext.fallback != nil, case .decorating(let original, _) = LoadScope.current,
      let progress = request.progress
    {
      request.load.decoratorsSend = Verdict.Send(
        attempt: request.attempt, serial: progress.nextSerial(),
        isAside: request.resourceURL != original.resourceURL)
    }
    request.renewUpgradeKey()
    request.addBoundary()
    return request.startStep(.attempt)
  }

  @inline(never) private func end(_ step: RunningStep?, of request: TransportRequest, with error: any Error)
    async -> any Error
  {
    request.progress?.note(error, of: request.method)
    await request.progress?.takeVerdict(of: request.currentSend)?.give(isAccepted: false)
    step?.end(with: error)
    if request.trace != nil { await TraceWriter.flush() }
    return await AttemptLog.record(error, of: request, in: transportContext)
  }

  @inline(never) private func end(
    _ step: RunningStep?, of request: TransportRequest, with response: inout TransportResponse
  ) async {
    if let send = request.load.decoratorsSend { response.sendSerial = send.serial }
    if outlastsLoad(request) { await request.progress?.takeVerdict()?.accept(response) }
    step?.end(with: response)
    if request.trace != nil { await TraceWriter.flush() }
    response.noteSent(request)
    if response.attachment != nil { request.progress?.noteAttachment() }
    if response.attachment != nil || wantsLog(of: request) {
      await AttemptLog.record(response, to: request, in: transportContext)
    }
  }

  @inline(never) private func needsEnding(_ request: TransportRequest, _ response: TransportResponse) -> Bool
  {
    response.attachment != nil || wantsLog(of: request) || outlastsLoad(request)
      || request.load.decoratorsSend != nil
  }

  /// As when a decorator has left a task running.
  private func outlastsLoad(_ request: TransportRequest) -> Bool { request.progress?.isRunning == false }

  @inline(never) private func wantsLog(of request: TransportRequest) -> Bool {
    request.log(in: transportContext).wantsAttempts
  }
}

/// The hop as a user's decorator gets it. That may send a request which no attempt has checked.
package struct CheckedHop: BuiltInTransport {
  private let hop: Hop

  package init(_ hop: Hop) { self.hop = hop }

  package var transportContext: TransportContext { hop.context }
  package var hasUserCodeBelow: Bool { hop.hasUserCode }

  package func send(_ request: TransportRequest) async throws -> TransportResponse {
    var request = request
    guard request.joinLoad(in: transportContext) else { return try await sendAsLoad(request) }
    try request.validate()
    do {
      var response = try await hop.send(request)
      response.noteSent(request)
      return response
    } catch {
      request.progress?.note(error, of: request.method)
      throw error
    }
  }
}
