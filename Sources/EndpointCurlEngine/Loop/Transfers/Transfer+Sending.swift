internal import CCurl
import EndpointCore

/// Feeding curl a body that is produced off the loop.
extension Transfer {
  func curlWantsBody(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
    switch sending.read(into: buffer, orCall: { self.loop.submit(.resumeSending(self)) }) {
    case .bytes(let count):
      trace?.didSend(body: UnsafeRawBufferPointer(rebasing: buffer.prefix(count)))
      connection?.spinGuard?.noteProgress()
      clock.noteBytes(count, at: .now)
      clock.duplex?.noteMoving(.upload, at: clock.lastActivity)
      if sending.hasEnded {
        clock.duplex?.noteEnd(of: .upload, at: clock.lastActivity)
        if clock.stage == .sending { enter(.waiting) }
      }
      return count
    case .starved:
      clock.duplex?.noteStarved()
      if sending.takeNewInput() { loop.submit(.resumeSending(self)) }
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
    if sending.isStarved && !clock.isPaused { loop.submit(.resumeSending(self)) }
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

  var mustOpenBody: Bool {
    @inline(never) get { sending.body == nil && request.body != nil && !isUpgrade }
  }

  var canResendBody: Bool { !sending.hasStartedSource || request.body?.isOneShot == false }

}
