internal import CCurl
import EndpointCore

/// Feeding curl a body that is produced off the loop.
extension Transfer {
  func curlWantsBody(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
    guard case .produced(let source) = body else { return 0 }
    let feed = hop.feed ?? UploadFeed(source) { self.loop.submit(.resume(self)) }
    hop.feed = feed
    switch feed.read(into: buffer) {
    case .bytes(let count):
      hop.bytesSent += Int64(count)
      clock.noteBytes(count, at: .now)
      if clock.stage == .sending, count == 0 || hop.bytesSent == source.length { enter(.waiting) }
      return count
    case .starved:
      hop.isStarved = true
      if hop.hasNewInput { keepReadingWhileStarved() }
      hop.hasNewInput = false
      return EP_READ_PAUSE
    case .failed(let error):
      hop.failure = error
      return EP_READ_ABORT
    }
  }

  /// Unpausing makes curl read once more, before it pauses the upload again.
  func keepReadingWhileStarved() {
    guard CurlLibrary.version.pausesBothDirections else { return }
    hop.hasNewInput = true
    if hop.isStarved && !clock.isPaused { loop.submit(.resume(self)) }
  }

  /// Curl wants the body from its start, to repeat the request on a new connection.
  func curlWantsRewind() -> Bool {
    if hop.head.isComplete { return false }
    guard hop.feed == nil || request.body?.isOneShot == false else {
      if hop.wasRefused { hop.hasLeft = false }
      hop.failure = hop.failure ?? classify(.connectionLost)
      return false
    }
    hop.feed.take()?.cancel()
    hop.bytesSent = 0
    return true
  }

  var isPausedInCurl: Bool { clock.isPaused || hop.isStarved || hop.isYielding }

  /// Curl unpauses both directions. One that is still blocked pauses itself in its next callback.
  func resume() {
    guard isRunning, let easy = hop.easy, isPausedInCurl else { return }
    if clock.isPaused { clock.setPaused(false, at: .now) }
    setSocketPaused(false)
    hop.isStarved = false
    hop.isYielding = false
    reschedule()
    easy.pool.noteProgress()
    let code = curl_easy_pause(easy.raw, CURLPAUSE_CONT)
    if code != CURLE_OK { curlDidFinish(with: code) }
  }
}
