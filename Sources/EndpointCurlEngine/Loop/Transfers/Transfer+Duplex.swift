import EndpointCore

/// A response that is read while a sequence is still being sent.
extension Transfer {
  /// Gives each direction its own clock, once the response's head is in.
  func beginDuplexIfSending() {
    guard isStream, request.body?.isOneShot == true, sending.isProduced, !sending.hasEnded else { return }
    var duplex = DuplexClock()
    if !sending.isStarved { duplex.noteMoving(.upload, at: clock.lastActivity) }
    clock.duplex = duplex
  }

  /// Curl reports the response's end only with the upload's. A response that has ended is not silent.
  func stopClockOfEndedResponse(at now: Nanoseconds) {
    guard clock.duplex != nil, !clock.isPaused, !receiving.isYielding, let connection, let easy else {
      return
    }
    let hasStoppedReading =
      connection.isHTTP2 != true && !easy.pool.poller.isWatchedForInput(connection.socket)
    if hasStoppedReading || receiving.hasStreamEnded || receiving.isWhole(for: request.method) {
      clock.duplex?.noteEnd(of: .response, at: now)
    }
  }
}
