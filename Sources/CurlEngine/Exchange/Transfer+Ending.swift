internal import CCurl
import EndpointCore

/// What follows when curl is done or a timer runs out: the outcome, or another try.
extension Transfer {
  func curlDidFinish(with code: CURLcode) {
    if body != nil, !hop.head.hasFinalStatus,
      let response = hop.connection.flatMap({ UnreadResponse($0.unreadBytes) })
    {
      return conclude(with: response)
    }
    if let failure = hop.failure { return fail(failure) }
    if code == CURLE_OK && hop.head.isComplete && hop.streamEnding == .reset && !hasWholeResponse {
      let detail = "the server reset the stream before the body's end"
      return concludeOrFail(classify(.curl(Int(CURLE_PARTIAL_FILE.rawValue), detail: detail)))
    }
    if hop.head.isComplete && (code == CURLE_OK || (isConnectionFault(code) && hasWholeResponse)) {
      hop.didFinishCleanly = code == CURLE_OK
      if code == CURLE_OK && hop.feed == nil {
        hop.easy?.history.noteSuccess(status: hop.head.status, hadBody: body != nil)
      }
      detach()
      return succeed()
    }
    if let detour = hop.detour.take() { return take(detour) }
    if !hop.head.isComplete, let lookup = lookupNeeded(after: code) {
      // A lookup is the first sign that curl has started again.
      guard mayStartAgain() else { return curlDidFinish(with: code) }
      detach()
      enter(.resolving)
      return start(lookup)
    }
    if let detour = detourAfterFailure(code) { return take(detour) }
    let detail = hop.easy?.errorText(for: code) ?? ""
    // Curl may report an unusable key as a bad argument.
    let code =
      code == CURLE_BAD_FUNCTION_ARGUMENT && detail.contains("private key") ? CURLE_SSL_CERTPROBLEM : code
    if fallBackToLastGoodFiles(after: code, detail: detail) { return }
    concludeOrFail(classify(.curl(Int(code.rawValue), detail: detail)))
  }

  func timeOut(_ phase: Timeouts.Phase) {
    if endIfAnsweredWhole() { return }
    let error = classify(
      .timeout(phase, limit: phase == .total && total < .max ? total : clock.limit(of: phase)))
    if hop.connection?.liveness.wasSilent(since: clock.lastActivity) == true { suspectConnection() }
    concludeOrFail(error)
  }

  /// Returns whether it did.
  @discardableResult
  func endIfAnsweredWhole() -> Bool {
    guard body != nil, hasWholeResponse else { return false }
    detach()
    succeed()
    return true
  }

  func isConnectionFault(_ code: CURLcode) -> Bool {
    [
      CURLE_HTTP2, CURLE_HTTP2_STREAM, CURLE_PARTIAL_FILE, CURLE_SEND_ERROR, CURLE_RECV_ERROR,
      CURLE_GOT_NOTHING,
    ].contains(code)
  }

  /// Such a response stands, whatever then becomes of the connection or of the rest of the request's body.
  private var hasWholeResponse: Bool {
    guard hop.head.isComplete, !clock.isPaused, !hop.isYielding, !hop.isTruncated else {
      return false
    }
    if request.method == .head || hop.head.status == 204 || hop.head.status == 304 { return true }
    let headers = hop.head.headers
    guard let length = hop.head.contentLength, headers["Transfer-Encoding"] == nil else { return false }
    return length == Int64(hop.bytesReceived)
  }

  /// An error status or a redirect stands, even if its body was cut off.
  private func concludeOrFail(_ error: @autoclosure () -> TransportError) {
    guard hop.isTruncated || hop.plan?.isDispensable == true else { return fail(error()) }
    hop.isTruncated = true
    detach()
    succeed()
  }

  private func conclude(with response: UnreadResponse) {
    hop.failure = nil
    hop.head = ResponseHead()
    let isTaken =
      response.headLines.allSatisfy { $0.withUnsafeBufferPointer(curlDidReceive(headerLine:)) }
      && response.body.withUnsafeBufferPointer(curlDidReceive(body:)) == response.body.count
    if let failure = hop.failure { return fail(failure) }
    guard isTaken && response.isWhole else {
      return concludeOrFail(
        classify(.curl(Int(CURLE_PARTIAL_FILE.rawValue), detail: "the server reset the connection")))
    }
    detach()
    succeed()
  }

  /// OpenSSL finds a mismatched pair or a bad certificate only on connecting.
  private func fallBackToLastGoodFiles(after code: CURLcode, detail: String) -> Bool {
    guard let credentials = hop.easy?.pool.credentials, !hop.hasLeft else { return false }
    let isTrust = code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CRL_BADFILE
    guard let slot = code == CURLE_SSL_CERTPROBLEM ? credentials.identity : isTrust ? credentials.trust : nil,
      NetworkProbe.hasSpareDescriptors, slot.watched.reject(slot.snapshot, reason: detail)
    else { return false }
    detach()
    dispatch()
    return true
  }
}
