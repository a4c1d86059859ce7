internal import CCurl
import EndpointCore

/// Going on after a pause. Each direction has its own, as every unpausing of a response lets more of it into curl's buffer.
extension Transfer {
  var isPausedInCurl: Bool { isReceivingPaused || sending.isStarved }

  var isReceivingPaused: Bool { clock.isPaused || receiving.isYielding }

  /// The reader has caught up, or an upgraded connection wants a turn.
  func resume() {
    if upgrading != nil { return serveUpgrade() }
    guard isRunning, let easy, isReceivingPaused else { return }
    if clock.isPaused { clock.setPaused(false, at: .now) }
    setSocketPaused(false)
    receiving.stopYielding()
    // An upload that is still starved pauses itself in its next callback.
    if CurlLibrary.version.pausesBothDirections { sending.resume() }
    tellPauses(to: easy)
  }

  /// The upload's source has given more.
  func resumeSending() {
    guard isRunning, let easy, sending.isStarved else { return }
    sending.resume()
    clock.duplex?.noteMoving(.upload, at: .now)
    tellPauses(to: easy)
  }

  private func tellPauses(to easy: EasyHandle) {
    reschedule()
    easy.pool.noteProgress()
    connection?.spinGuard?.noteProgress()
    let code = curl_easy_pause(
      easy.raw, (isReceivingPaused ? CURLPAUSE_RECV : 0) | (sending.isStarved ? CURLPAUSE_SEND : 0))
    if code != CURLE_OK { curlDidFinish(with: code) }
  }
}
