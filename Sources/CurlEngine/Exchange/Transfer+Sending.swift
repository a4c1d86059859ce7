internal import CCurl
import EndpointCore

/// Feeding curl a body that is produced off the loop.
extension Transfer {
  func curlWantsBody(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
    switch sending.read(into: buffer, orCall: { self.loop.submit(.resume(self)) }) {
    case .bytes(let count):
      trace?.didSend(body: UnsafeRawBufferPointer(rebasing: buffer.prefix(count)))
      clock.noteBytes(count, at: .now)
      if clock.stage == .sending, count == 0 || sending.byteCount == sending.body?.length { enter(.waiting) }
      return count
    case .starved:
      if sending.takeNewInput() { loop.submit(.resume(self)) }
      return EP_READ_PAUSE
    case .failed(let error):
      failure = error
      return EP_READ_ABORT
    }
  }

  /// Unpausing makes curl read once more, before it pauses the upload again.
  func keepReadingWhileStarved() {
    guard CurlLibrary.version.pausesBothDirections else { return }
    sending.noteInput()
    if sending.isStarved && !clock.isPaused { loop.submit(.resume(self)) }
  }

  /// Curl wants the body from its start, to repeat the request on a new connection.
  func curlWantsRewind() -> Bool {
    if receiving.head.isComplete { return false }
    guard canResendBody else {
      _ = history.noteLoss(isIdempotent: request.method.isIdempotent, canResendBody: false)
      failure = failure ?? classify(.connectionLost)
      return false
    }
    sending.rewind()
    return true
  }

  var canResendBody: Bool { !sending.hasStartedSource || request.body?.isOneShot == false }

  var isPausedInCurl: Bool { clock.isPaused || sending.isStarved || receiving.isYielding }

  /// Curl unpauses both directions. One that is still blocked pauses itself in its next callback.
  func resume() {
    if upgrading != nil { return serveUpgrade() }
    guard isRunning, let easy, isPausedInCurl else { return }
    if clock.isPaused { clock.setPaused(false, at: .now) }
    setSocketPaused(false)
    sending.resume()
    receiving.stopYielding()
    reschedule()
    easy.pool.noteProgress()
    let code = curl_easy_pause(easy.raw, CURLPAUSE_CONT)
    if code != CURLE_OK { curlDidFinish(with: code) }
  }
}
