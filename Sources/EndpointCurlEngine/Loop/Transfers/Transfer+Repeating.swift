internal import CCurl
import EndpointCore

/// Deciding whether a request goes out again. Curl would send any, a POST too, when a reused connection dies.
extension Transfer {
  /// Curl is about to open a socket or to send. Returns whether it may.
  func mayStartAgain() -> Bool {
    // After a 417 it would do so although there is an answer, with the same header, up to 30 times.
    guard failure == nil, detour == nil, !receiving.head.isComplete else { return false }
    guard connection != nil else { return true }
    guard let detour = noteLoss() else {
      failure = classify(.connectionLost)
      return false
    }
    // Left to itself, curl also obeys a demand for HTTP/1.1. A refused POST needs a handle with no history.
    guard !history.needsNewConnection, request.method.isIdempotent else {
      self.detour = detour
      return false
    }
    leaveConnection()
    return true
  }

  /// Curl gives up on some dead connections that it could have left for another, above all shared ones.
  func detourAfterFailure(_ code: CURLcode) -> Detour? {
    guard let connection, receiving.head.isEmpty else { return nil }
    let isLost =
      connection.requestCount > 1 && isConnectionFault(code)
      && (code != CURLE_HTTP2_STREAM || connection.isClosed)
    return isLost || history.wasRefused ? noteLoss() : nil
  }

  func take(_ detour: Detour) {
    detach(because: .lost)
    sending.rewind()
    sending.resume()
    if detour == .staleConnection { trace?.note("an idle connection was unfit, and has been closed") }
    switch detour {
    case .staleConnection: dispatch()
    case .noConnection: awaitConnection()
    case .noDescriptor:
      // Its followers would run against the limit of a connection that is not being made.
      if let slot { loop.admission.stopConnecting(slot, hasFailed: true) }
      if obtain(.sockets(1)) { dispatch() }
    case .lostConnection: requeue()
    }
  }

  func curlDidTrace(_ line: TraceLine) {
    guard let connection else { return }
    switch line {
    case .opened(let stream):
      self.stream = stream
      connection.streams[stream] = self
    case .refused: history.noteRefusal(receiving.head.isEmpty)
    case .http1Required: connection.requiresHTTP1 = true
    case .ended(let stream): connection.streams[stream]?.receiving.note(.ended)
    case .resetWithoutError(let stream): connection.streams[stream]?.receiving.note(.reset)
    }
  }

  /// Nil if the request must not go out again.
  private func noteLoss() -> Detour? {
    let isIdempotent = request.method.isIdempotent
    let verdict = history.noteLoss(
      isIdempotent: isIdempotent, canResendBody: canResendBody, wasShared: slot?.hasOwnConnection == false)
    // Another connection would fare no better.
    let isFutile =
      connection?.wasCertificateRefused == true || (connection?.requiresHTTP1 == true && !isIdempotent)
    guard verdict != .giveUp && !isFutile else { return nil }
    trace?.note("the connection gave no response, so the request goes out again")
    return .lostConnection
  }
}
