import EndpointCore

/// Says when to ping a silent server, and when to give it up. Any sign of life starts it again.
struct PingClock {
  enum Verdict { case wait, ping, dead }

  private let interval: Nanoseconds
  private let timeout: Nanoseconds
  private var lastSign: Nanoseconds
  private var pingTime: Nanoseconds?
  private var isPaused: Bool = false

  init(interval: Duration, timeout: Duration, now: Nanoseconds) {
    self.interval = Nanoseconds(clamping: interval)
    self.timeout = Nanoseconds(clamping: timeout)
    lastSign = now
  }

  var nextTime: Nanoseconds {
    isPaused ? .max : pingTime?.advanced(saturating: timeout) ?? lastSign.advanced(saturating: interval)
  }

  var failure: TransportError {
    TransportError(
      kind: .notResponding,
      message: "the server was silent for \(interval.readableText), and then did not answer a ping within "
        + "\(timeout.readableText). Raise pongTimeout if it needs longer.", timeout: .idle)
  }

  mutating func noteSign(at now: Nanoseconds) { (lastSign, pingTime) = (now, nil) }

  /// While we do not read, an answer could not be seen.
  mutating func setPaused(_ isPaused: Bool, at now: Nanoseconds) {
    if exchange(&self.isPaused, with: isPaused) != isPaused { noteSign(at: now) }
  }

  mutating func check(at now: Nanoseconds) -> Verdict {
    guard now >= nextTime else { return .wait }
    guard pingTime == nil else { return .dead }
    pingTime = now
    return .ping
  }
}
