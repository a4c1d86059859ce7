import Foundation

/// Drives an ``UpgradedConnection``: plain bytes, with each direction ending by itself.
///
/// Unchecked because the pump's queue guards every `var`. Other threads use only the constants.
final class ByteSession: ChannelHandler, @unchecked Sendable {
  private enum Wish { case stayOpen, finishSending, close }

  private static let refillBytes: Int = 128 << 10

  let inbox: Inbox
  let outbox: Outbox
  let closing: ChannelClosing = ChannelClosing()
  private let wish: Locked<Wish> = Locked(.stayOpen)
  private let wake: UpgradedChannel.Action
  private let closeTimeout: Duration

  private var knownWish: Wish = .stayOpen
  private var cursor: OutboxCursor = OutboxCursor()
  private var unsent: Data = Data()
  private var isPaused: Bool = false
  private var hasInputEnded: Bool = false
  private var hasOutputEnded: Bool = false
  private var failure: TransportError?
  private var lastWriteTime: Nanoseconds = 0
  private var lingerEnd: Nanoseconds?

  init(wake: @escaping UpgradedChannel.Action, closeTimeout: Duration) {
    self.closeTimeout = closeTimeout
    self.wake = wake
    inbox = Inbox(wakeLoop: wake)
    outbox = Outbox(wakeLoop: wake)
  }

  func finishSending() {
    outbox.finish(refusingWith: TransportError(kind: .cancelled, message: "sending was finished"))
    wish.withLock { if $0 == .stayOpen { $0 = .finishSending } }
    wake()
  }

  func close() {
    outbox.finish(refusingWith: TransportError(kind: .cancelled, message: "the connection was closed"))
    inbox.abandon(nil)
    if wish.withLock({ exchange(&$0, with: .close) }) != .close { wake() }
  }

  var wantsInput: Bool {
    if isPaused { isPaused = !inbox.hasRoom }
    return !isPaused
  }

  func take(_ bytes: UnsafeRawBufferPointer, at now: Nanoseconds) {
    isPaused = !inbox.add([WireMessage(isText: false, payload: Data(copying: bytes))])
  }

  func takeEndOfInput(_ failure: TransportError?) {
    hasInputEnded = true
    // A failed write has taken the socket's error, so the read after it sees a plain end.
    self.failure = self.failure ?? failure
    inbox.finish(self.failure)
  }

  func advance(at now: Nanoseconds) {
    let wish = wish.withLock { $0 }
    if exchange(&knownWish, with: wish) != wish { lastWriteTime = now }
  }

  func refill(_ output: inout [UInt8]) {
    while output.count < Self.refillBytes {
      if unsent.isEmpty {
        guard let next = cursor.next(from: outbox) else {
          unsent = Data()
          return
        }
        unsent = next.payload
      }
      let count = min(unsent.count, Self.refillBytes)
      unsent.withUnsafeBytes { output += UnsafeRawBufferPointer(rebasing: $0[..<count]) }
      unsent = unsent.dropFirst(count)
    }
  }

  func noteWriting(at now: Nanoseconds) { lastWriteTime = now }

  func outputDidFail(_ failure: TransportError) {
    hasOutputEnded = true
    self.failure = self.failure ?? failure
    outbox.abandon(refusingWith: failure)
  }

  var isClosing: Bool { knownWish == .close }

  func demand(isFlushed: Bool, hasBacklog: Bool, at now: Nanoseconds) -> ChannelDemand {
    if hasInputEnded && (failure != nil || (hasOutputEnded && isFlushed)) { return .close(failure) }
    if knownWish != .stayOpen && isFlushed && !exchange(&hasOutputEnded, with: true) { return .endOutput }
    guard knownWish == .close else { return .wait(until: .max) }
    guard isFlushed && !hasBacklog else {
      let limit = Nanoseconds(clamping: closeTimeout)
      let end = lastWriteTime.advanced(saturating: limit)
      let message =
        "the connection was closed with bytes unsent, as the server took none for \(limit.readableText)"
      return now < end
        ? .wait(until: hasBacklog ? min(end, now + ChannelTimes.backlogCheck) : end)
        : .close(TransportError(kind: .interrupted, message: message))
    }
    let end = lingerEnd ?? now + ChannelTimes.linger
    lingerEnd = end
    return now < end ? .wait(until: end) : .close(failure)
  }

  /// No protocol is known here, so its user has the grace period to say goodbye.
  func beginShutdown() {}

  func didClose(_ failure: TransportError?) {
    (cursor, unsent) = (OutboxCursor(), Data())
    outbox.abandon(refusingWith: failure ?? .cancelled)
    inbox.finish(failure)
    closing.finish(failure)
  }
}
