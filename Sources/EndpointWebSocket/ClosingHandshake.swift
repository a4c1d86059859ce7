import EndpointCore

/// The end of a WebSocket, from the first reason to end it until its socket may close (RFC 6455 §7).
struct ClosingHandshake {
  /// Why the connection is ending.
  struct Reason {
    /// What our close frame says.
    let status: WebSocketConnection.CloseStatus
    /// What the reader gets after the last message.
    let outcome: TransportError?
    /// What senders get.
    let refusal: TransportError
  }

  /// How long closing waits for a reader that is behind.
  private static let readerPatience: Nanoseconds = .second

  let reason: Reason
  private let startTime: Nanoseconds
  private let timeout: Nanoseconds
  private var progressTime: Nanoseconds
  private var pauseTime: Nanoseconds?
  private var lingerEnd: Nanoseconds?
  /// Whether our close frame has been written.
  private(set) var isSent: Bool = false
  /// The server's close frame is behind its messages, so a reader that has stopped must not hold it up.
  private(set) var dropsMessages: Bool = false

  init(_ reason: Reason, timeout: Duration, now: Nanoseconds) {
    self.reason = reason
    self.timeout = Nanoseconds(clamping: timeout)
    (startTime, progressTime) = (now, now)
  }

  /// Until then, the reader may still answer the messages that came before the server's close frame or fault.
  var holdEnd: Nanoseconds { startTime + Self.readerPatience }

  mutating func noteProgress(at now: Nanoseconds) { progressTime = now }

  mutating func noteSent(at now: Nanoseconds) {
    if !exchange(&isSent, with: true) { progressTime = now }
  }

  mutating func setPaused(_ isPaused: Bool, at now: Nanoseconds) {
    pauseTime = isPaused ? pauseTime ?? now : nil
    if now >= dropTime { (dropsMessages, pauseTime) = (true, nil) }
  }

  /// While frames are still to be sent or received.
  func wait(hasBacklog: Bool, at now: Nanoseconds) -> ChannelDemand {
    let end = progressTime.advanced(saturating: timeout)
    guard now >= end else { return .wait(until: min(end, dropTime)) }
    let cause = isSent && !hasBacklog ? "did not answer our close frame" : "took no more of our messages"
    return .close(
      TransportError(
        kind: .interrupted,
        message: "the WebSocket was cut off, as the server \(cause) within \(timeout.readableText)",
        timeout: .idle))
  }

  /// After the last frame, when only the server's end of the connection is awaited.
  mutating func linger(at now: Nanoseconds) -> ChannelDemand {
    let end = lingerEnd ?? now + min(timeout, ChannelTimes.linger)
    lingerEnd = end
    return now < end ? .wait(until: end) : .close(nil)
  }

  private var dropTime: Nanoseconds { pauseTime.map { $0 + Self.readerPatience } ?? .max }
}

extension ClosingHandshake.Reason {
  init(_ fault: WebSocketFault) {
    self.init(
      status: .init(code: fault.code, reason: fault.cause), outcome: fault.error, refusal: fault.error)
  }
}
