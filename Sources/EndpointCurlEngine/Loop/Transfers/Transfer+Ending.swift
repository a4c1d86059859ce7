internal import CCurl
import EndpointCore

/// What follows when curl is done or a timer runs out: the outcome, or another try.
extension Transfer {
  func curlDidFinish(with code: CURLcode) {
    if code == CURLE_OK && isUpgrade { return beginOpening() }
    if sending.body != nil, !receiving.head.hasFinalStatus,
      let response = connection.flatMap({ UnreadResponse($0.unreadBytes) })
    {
      return conclude(with: response)
    }
    if let failure { return fail(failure) }
    if code == CURLE_OK, receiving.head.isComplete, let detail = unreportedCut {
      return concludeOrFail(classify(.curl(Int(CURLE_PARTIAL_FILE.rawValue), detail: detail)))
    }
    if receiving.head.isComplete && (code == CURLE_OK || (isConnectionFault(code) && hasWholeResponse)) {
      if isUploadUnfinished && !wasRestDeclined(code) {
        let cause = code == CURLE_OK ? nil : easy?.errorText(for: code)
        return fail(unfinishedUpload(because: cause ?? "the connection ended"))
      }
      if code == CURLE_OK && !sending.hasStartedSource {
        easy?.history.noteSuccess(status: receiving.head.status, hadBody: sending.body != nil)
      }
      let now = Nanoseconds.now
      detach(because: code == CURLE_OK ? .finished : .stopped, at: now)
      return succeed(at: now)
    }
    if let detour = detour.take() { return take(detour) }
    if !receiving.head.isComplete, let lookup = lookupNeeded(after: code) {
      // A lookup is the first sign that curl has started again.
      guard mayStartAgain() else { return curlDidFinish(with: code) }
      detach()
      // The lookup has a socket of its own, until the connection needs one.
      guard obtain(.sockets(1)) else { return }
      enter(.resolving)
      return start(lookup)
    }
    if let detour = detourAfterFailure(code) { return take(detour) }
    let detail = easy?.errorText(for: code) ?? ""
    // Curl may report an unusable key as a bad argument.
    let code =
      code == CURLE_BAD_FUNCTION_ARGUMENT && detail.contains("private key") ? CURLE_SSL_CERTPROBLEM : code
    if fallBackToLastGoodFiles(after: code, detail: detail) { return }
    concludeOrFail(classify(.curl(Int(code.rawValue), detail: detail)))
  }

  func timeOut(_ phase: Timeouts.Phase) {
    if endIfAnsweredWhole(after: phase) { return }
    let error = classify(
      .timeout(phase, limit: phase == .total && total < .max ? total : clock.limit(of: phase)))
    if connection?.liveness.wasSilent(since: clock.lastActivity) == true { suspectConnection() }
    concludeOrFail(error)
  }

  /// Ends a request that has its whole answer and whose body has stalled. Returns whether it did.
  @discardableResult
  func endIfAnsweredWhole(after phase: Timeouts.Phase? = nil) -> Bool {
    guard sending.body != nil, hasWholeResponse else { return false }
    if isUploadUnfinished && !wasRestDeclined(nil) {
      let cause = sending.isStarved ? "its source gave no more" : "the server took no more"
      fail(unfinishedUpload(because: cause, timeout: phase))
    } else {
      detach()
      succeed()
    }
    return true
  }

  func isConnectionFault(_ code: CURLcode) -> Bool {
    [
      CURLE_HTTP2, CURLE_HTTP2_STREAM, CURLE_PARTIAL_FILE, CURLE_SEND_ERROR, CURLE_RECV_ERROR,
      CURLE_GOT_NOTHING,
    ].contains(code)
  }

  /// Such a response stands, whatever then becomes of the connection.
  private var hasWholeResponse: Bool {
    easy != nil && !clock.isPaused && receiving.isWhole(for: request.method)
  }

  private func concludeOrFail(_ error: @autoclosure () -> TransportError) {
    guard receiving.standsWithoutRest else { return fail(error()) }
    receiving.acceptCut()
    detach()
    succeed()
  }

  private func conclude(with response: UnreadResponse) {
    failure = nil
    receiving = Receiving()
    let isTaken =
      response.headLines.allSatisfy { $0.withUnsafeBufferPointer(curlDidReceive(headerLine:)) }
      && response.body.withUnsafeBufferPointer(curlDidReceive(body:)) == response.body.count
    if let failure { return fail(failure) }
    guard isTaken && response.isWhole else {
      return concludeOrFail(
        classify(.curl(Int(CURLE_PARTIAL_FILE.rawValue), detail: "the server reset the connection")))
    }
    guard receiving.head.status >= 300 || !sending.isProduced || wasRestDeclined(nil) else {
      return fail(unfinishedUpload(because: "the server reset the connection"))
    }
    detach()
    succeed()
  }

  /// OpenSSL finds some faults, such as a key that is too weak, only on connecting.
  private func fallBackToLastGoodFiles(after code: CURLcode, detail: String) -> Bool {
    guard let credentials = easy?.pool.credentials, !history.hasLeft else { return false }
    let isTrust = code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CRL_BADFILE
    guard let slot = code == CURLE_SSL_CERTPROBLEM ? credentials.identity : isTrust ? credentials.trust : nil,
      NetworkProbe.hasSpareDescriptors, slot.watched.reject(slot.snapshot, reason: detail)
    else { return false }
    detach()
    dispatch()
    return true
  }
}
