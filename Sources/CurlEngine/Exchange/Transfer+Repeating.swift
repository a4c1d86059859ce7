internal import CCurl
import EndpointCore

/// Deciding whether a request goes out again. Curl would send any, a POST too, when a reused connection dies.
extension Transfer {
  /// Curl is about to open a socket or to send. Returns whether it may.
  func mayStartAgain() -> Bool {
    // After a 417 it would do so although there is an answer, with the same header, up to 30 times.
    guard hop.failure == nil, hop.detour == nil, !hop.head.isComplete else { return false }
    guard hop.connection != nil else { return true }
    guard let detour = noteLoss() else {
      hop.failure = classify(.connectionLost)
      return false
    }
    // Left to itself, curl also obeys a demand for HTTP/1.1. A refused POST needs a handle with no history.
    guard case .lostConnection(needsNew: false) = detour, request.method.isIdempotent else {
      hop.detour = detour
      return false
    }
    leaveConnection()
    return true
  }

  /// Curl gives up on some dead connections that it could have left for another, above all shared ones.
  func detourAfterFailure(_ code: CURLcode) -> Hop.Detour? {
    guard let connection = hop.connection, hop.head.isEmpty else { return nil }
    let isLost =
      connection.requestCount > 1 && isConnectionFault(code)
      && (code != CURLE_HTTP2_STREAM || connection.isClosed)
    return isLost || hop.wasRefused ? noteLoss() : nil
  }

  func take(_ detour: Hop.Detour) {
    detach(stopsLiveStream: false)
    hop.bytesSent = 0
    hop.isStarved = false
    switch detour {
    case .staleConnection: dispatch()
    case .noConnection: awaitConnection()
    case .lostConnection(let needsNew):
      hop.needsNewConnection = needsNew
      requeue()
    }
  }

  func curlDidTrace(_ line: TraceLine) {
    guard let connection = hop.connection else { return }
    switch line {
    case .opened(let stream):
      hop.stream = stream
      connection.streams[stream] = self
    case .refused: hop.wasRefused = hop.head.isEmpty
    case .http1Required: connection.requiresHTTP1 = true
    case .ended(let stream): connection.streams[stream]?.hop.streamEnding = .ended
    case .resetWithoutError(let stream):
      if let owner = connection.streams[stream], owner.hop.streamEnding == nil {
        owner.hop.streamEnding = .reset
      }
    }
  }

  /// Nil if the request must not go out again.
  private func noteLoss() -> Hop.Detour? {
    // At the cap it must go on sharing. A server that keeps closing crowded connections is no fault of its own.
    let hadToShare = hop.needsNewConnection && seat?.hasOwnConnection == false
    if hadToShare && hop.excusedLossCount < RepeatRule.maxExcusedLosses {
      hop.excusedLossCount += 1
    } else {
      hop.lossCount += 1
    }
    if hop.wasRefused && !request.method.isIdempotent { hop.hasLeft = false }
    let connection = hop.connection
    // Another connection would fare no better.
    if connection?.wasCertificateRefused == true { return nil }
    if connection?.requiresHTTP1 == true && !request.method.isIdempotent { return nil }
    let verdict = RepeatRule.verdict(
      isIdempotent: request.method.isIdempotent, wasRefused: hop.wasRefused,
      canResendBody: hop.feed == nil || request.body?.isOneShot == false, lossCount: hop.lossCount)
    return verdict == .giveUp ? nil : .lostConnection(needsNew: verdict == .sendOnNewConnection)
  }
}
