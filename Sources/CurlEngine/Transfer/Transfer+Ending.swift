internal import CCurl
import EndpointCore

/// What follows when curl is done or a timer runs out: the outcome, another try, or the next hop.
extension Transfer {
  func curlDidFinish(with code: CURLcode) {
    if let failure = hop.failure { return fail(failure) }
    if hop.head.isComplete && (code == CURLE_OK || isAnsweredDespite(code)) {
      hop.didFinishCleanly = code == CURLE_OK
      if code == CURLE_OK && hop.feed == nil {
        hop.easy?.history.noteSuccess(status: hop.head.status, hadBody: body != nil)
      }
      detach()
      return conclude()
    }
    if let detour = hop.detour.take() {
      detach()
      return detour == .staleConnection ? dispatch() : awaitConnection()
    }
    if !hop.head.isComplete, let lookup = lookupNeeded(after: code) {
      guard mayStartAgain() else { return fail(classify(.connectionLost)) }
      detach()
      enter(.resolving)
      return start(lookup)
    }
    let detail = hop.easy?.errorText(for: code) ?? ""
    // Curl 8.23 reports an unusable key as a bad argument.
    let code =
      code == CURLE_BAD_FUNCTION_ARGUMENT && detail.contains("private key") ? CURLE_SSL_CERTPROBLEM : code
    if fallBackToLastGoodFiles(after: code, detail: detail) { return }
    concludeOrFail(classify(.curl(Int(code.rawValue), detail: detail)))
  }

  func timeOut(_ phase: Timeouts.Phase) {
    // After a retry or a token, this attempt had only the rest of the total that the user set.
    let total = settings.total ?? Nanoseconds(clamping: request.defaultTotal)
    let error = classify(
      .timeout(phase, limit: phase == .total && total < .max ? total : clock.limit(of: phase)))
    retirePoolIfSilent()
    concludeOrFail(error)
  }

  /// A server may answer in full without reading the body (RFC 9113 §8.1). Failing to send the rest is no failure.
  private func isAnsweredDespite(_ code: CURLcode) -> Bool {
    guard body != nil, code == CURLE_HTTP2_STREAM || code == CURLE_SEND_ERROR else { return false }
    let hasWholeLength =
      hop.head.contentLength == Int64(hop.bytesReceived) && hop.head.headers["Content-Encoding"] == nil
    return hop.head.status == 204 || hasWholeLength
  }

  /// An error status or a redirect stands, even if its body was cut off.
  private func concludeOrFail(_ error: @autoclosure () -> TransportError) {
    var standsWithoutBody = hop.isTruncated
    if case .redirect = hop.sink { standsWithoutBody = true }
    if hop.head.isComplete && !request.acceptedStatuses.contains(hop.head.status) { standsWithoutBody = true }
    guard standsWithoutBody else { return fail(error()) }
    hop.isTruncated = true
    detach()
    conclude()
  }

  private func conclude() {
    guard case .redirect(let next) = hop.sink else { return succeed() }
    unseat(hasFailed: false)
    loop.admission.leave(self)
    wasSent = true
    do {
      if next.url.origin != request.url.origin { settings = try settings.forAnotherOrigin() }
    } catch {
      return fail(error)
    }
    if next.body == nil { body = nil }
    (request, hop) = (next, Hop())
    metrics.redirectCount += 1
    clock.enter(.queued, at: .now)
    guard clock.deadline > .now else {
      return fail(
        TransportError(
          kind: .notResponding, message: "the total time ran out during a redirect", timeout: .total))
    }
    enqueue()
  }

  /// OpenSSL finds a mismatched pair or a bad certificate only on connecting.
  private func fallBackToLastGoodFiles(after code: CURLcode, detail: String) -> Bool {
    guard let credentials = hop.easy?.pool.credentials, !hop.hasLeft else { return false }
    let isTrust = code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CRL_BADFILE
    guard let slot = code == CURLE_SSL_CERTPROBLEM ? credentials.identity : isTrust ? credentials.trust : nil,
      NetworkProbe.hasSpareDescriptors, slot.watched.reject(slot.material, reason: detail)
    else { return false }
    detach()
    dispatch()
    return true
  }

  /// A hung HTTP/2 connection would stay in the pool and time out every later request.
  func retirePoolIfSilent() {
    guard let easy = hop.easy, hop.hasLeft else { return }
    let sharing = easy.pool.transfers(on: hop.connection)
    // Curl keeps a connection while any transfer uses it, so new requests must be led elsewhere.
    let isAlive = sharing.contains {
      $0.clock.stage == .receiving && $0.clock.lastActivity > clock.lastActivity
    }
    if sharing.count > 1 && !isAlive { easy.pool.retire() }
  }
}
