import EndpointCore
import Foundation

/// Drives a ``WebSocketConnection``: frames in and out, pings, and closing.
///
/// Unchecked because the pump's queue guards every `var`. Other threads use only the constants.
final class WebSocketSession: ChannelHandler, @unchecked Sendable {
  typealias CloseStatus = WebSocketConnection.CloseStatus
  private typealias Reason = ClosingHandshake.Reason

  let inbox: Inbox
  let outbox: Outbox
  let closing: ChannelClosing = ChannelClosing()
  private let shared: Locked<(request: Reason?, serverStatus: CloseStatus?)> = Locked((nil, nil))
  private let wake: UpgradedChannel.Action
  private let closeTimeout: Duration
  private let lingers: Bool
  private let hiddenValues: HiddenValues

  /// Nil once the input is of no more use: after the server's close frame, or a fault.
  private var parser: FrameParser?
  private var frames: FrameQueue
  private var pings: PingClock
  private var isDead: Bool = false
  private var batch: [WireMessage] = []
  private var isPaused: Bool = false
  private var handshake: ClosingHandshake?
  private var hasDroppedMessages: Bool = false
  private var hasServerClosed: Bool = false
  /// What the server's close frame means, unless it was orderly or only repeated ours.
  private var serverFailure: TransportError?
  private var hasInputEnded: Bool = false
  private var hasOutputFailed: Bool = false
  private var owesRefusal: Bool = false
  private var socketFailure: TransportError?

  init(
    on channel: UpgradedChannel, settings: WebSocketConnection.Settings, compresses: Bool,
    hiding: HiddenValues
  ) {
    wake = channel.wake
    inbox = Inbox(wakeLoop: wake)
    outbox = Outbox(wakeLoop: wake)
    closeTimeout = settings.closeTimeout
    lingers = !channel.isInMemory
    hiddenValues = hiding
    parser = FrameParser(maxMessageBytes: settings.maxMessageBytes, allowsCompression: compresses)
    frames = FrameQueue(
      writer: FrameWriter(maxFrameBytes: settings.maxFrameBytes ?? .max, masks: !channel.isInMemory))
    pings = PingClock(interval: settings.pingInterval, timeout: settings.pongTimeout, now: .now)
  }

  // MARK: From any thread

  var serverStatus: CloseStatus? { shared.withLock { $0.serverStatus } }

  func close(_ status: CloseStatus) {
    request(
      Reason(
        status: status, outcome: nil,
        refusal: TransportError(kind: .cancelled, message: "the WebSocket was closed")))
  }

  /// For a fault that the reader found. The messages after it are dropped.
  func fail(_ fault: WebSocketFault) {
    inbox.abandon(fault.error)
    request(Reason(fault))
  }

  func beginShutdown() {
    request(Reason(status: CloseStatus(code: 1001), outcome: .shutDown, refusal: .shutDown))
  }

  private func request(_ reason: Reason) {
    outbox.finish(refusingWith: reason.refusal)
    shared.withLock { $0.request = $0.request ?? reason }
    wake()
  }

  // MARK: Input

  var wantsInput: Bool {
    if isPaused { isPaused = !inbox.hasRoom }
    return !isPaused || parser == nil || handshake?.dropsMessages == true
  }

  func take(_ bytes: UnsafeRawBufferPointer, at now: Nanoseconds) {
    pings.noteSign(at: now)
    var rest = bytes
    do {
      while let event = try parser?.next(from: &rest) {
        switch event {
        case .message(let message): batch.append(message)
        case .ping(let payload): frames.addPong(payload)
        case .pong: break
        case .close(let status): takeClose(status, at: now)
        }
      }
    } catch {
      parser = nil
      serverFailure = error.error
      begin(Reason(error), at: now)
    }
    guard !batch.isEmpty else { return }
    if handshake?.dropsMessages == true { hasDroppedMessages = true } else { isPaused = !inbox.add(batch) }
    batch.removeAll(keepingCapacity: true)
  }

  private func takeClose(_ status: CloseStatus, at now: Nanoseconds) {
    parser = nil
    hasServerClosed = true
    let ownCode = shared.withLock { shared in
      shared.serverStatus = status
      return shared.request?.status.code
    }
    let quote = status.reason.isEmpty ? "" : ": \(hiddenValues.quote(status.reason))"
    let error = TransportError(
      kind: .interrupted, message: "the server closed the WebSocket with \(status.codeWithMeaning)\(quote)")
    if !status.isOrderly && status.code != ownCode { serverFailure = error }
    begin(Reason(status: CloseStatus(code: status.code), outcome: nil, refusal: error), at: now)
  }

  func takeEndOfInput(_ failure: TransportError?) {
    hasInputEnded = true
    socketFailure = socketFailure ?? failure
  }

  // MARK: Time and output

  func advance(at now: Nanoseconds) {
    if batch.capacity > 64 { batch = [] }
    let requested = shared.withLock { $0.request }
    if let requested { begin(requested, at: now) }
    if exchange(&owesRefusal, with: false) {
      outbox.abandon(refusingWith: handshake?.reason.refusal ?? lostConnection)
    }
    let isPaused = !wantsInput
    guard let handshake else {
      pings.setPaused(isPaused, at: now)
      switch pings.check(at: now) {
      case .ping: frames.addPing()
      case .dead: isDead = true
      case .wait: break
      }
      return
    }
    self.handshake?.setPaused(isPaused, at: now)
    guard !frames.isClosing, requested != nil || now >= handshake.holdEnd || inbox.isCaughtUp else { return }
    outbox.finish(refusingWith: handshake.reason.refusal)
    frames.addClose(handshake.reason.status)
    self.handshake?.noteProgress(at: now)
  }

  func refill(_ output: inout [UInt8]) { frames.refill(&output, from: outbox) }

  func noteWriting(at now: Nanoseconds) {
    pings.noteSign(at: now)
    handshake?.noteProgress(at: now)
  }

  /// Senders are refused after one more read, which may find the server's reason.
  func outputDidFail(_ failure: TransportError) {
    (hasOutputFailed, owesRefusal) = (true, true)
    socketFailure = socketFailure ?? failure
  }

  // MARK: Ending

  /// The first reason stands.
  private func begin(_ reason: Reason, at now: Nanoseconds) {
    guard handshake == nil else { return }
    handshake = ClosingHandshake(shared.withLock { $0.request } ?? reason, timeout: closeTimeout, now: now)
  }

  var isClosing: Bool { handshake != nil }

  func demand(isFlushed: Bool, hasBacklog: Bool, at now: Nanoseconds) -> ChannelDemand {
    if owesRefusal { return .wait(until: now) }
    if frames.hasFramedClose && isFlushed && !hasOutputFailed { handshake?.noteSent(at: now) }
    if hasInputEnded && parser != nil { return .close(lostConnection) }
    guard let handshake else { return isDead ? .close(pings.failure) : .wait(until: pings.nextTime) }
    guard frames.isClosing else { return .wait(until: handshake.holdEnd) }
    guard parser == nil, handshake.isSent || hasOutputFailed else {
      return handshake.wait(hasBacklog: hasBacklog, at: now)
    }
    inbox.finish(handshake.reason.outcome ?? serverFailure ?? lostMessages)
    return lingers && !hasInputEnded ? self.handshake?.linger(at: now) ?? .close(nil) : .close(nil)
  }

  func didClose(_ failure: TransportError?) {
    let hasEndedByFrame = hasServerClosed || handshake?.isSent == true
    // A reader that has seen the end must not be able to send after it.
    outbox.abandon(refusingWith: handshake?.reason.refusal ?? failure ?? .cancelled)
    if !hasServerClosed && (isPaused || parser?.isMidway == true) { hasDroppedMessages = true }
    inbox.finish(handshake?.reason.outcome ?? serverFailure ?? (hasEndedByFrame ? lostMessages : failure))
    closing.finish(serverFailure ?? (hasServerClosed ? nil : failure))
    parser = nil
    frames = FrameQueue(writer: FrameWriter(maxFrameBytes: .max, masks: false))
  }

  private var lostMessages: TransportError? {
    guard hasDroppedMessages else { return nil }
    return TransportError(
      kind: .interrupted,
      message:
        "the WebSocket was closed before all its messages were read, and the rest was dropped. Keep reading while it closes."
    )
  }

  private var lostConnection: TransportError {
    let place = parser?.isMidway == true ? " in the middle of a message," : ""
    var error = socketFailure ?? TransportError(kind: .interrupted)
    error.message =
      "the WebSocket's connection ended\(place) without a close frame (1006)"
      + (socketFailure.map { ": \($0.message)" } ?? "")
    return error
  }
}
