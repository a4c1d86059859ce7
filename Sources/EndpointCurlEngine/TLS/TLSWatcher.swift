import EndpointCore

/// Sits beneath one layer of TLS, through OpenSSL's own callbacks, for as long as its connection lasts.
///
/// 1. It notes why TLS failed, which curl's text often leaves out.
/// 2. It lets a refusal be read. In TLS 1.3 a server refuses our certificate after our side of the handshake,
///    and closes. If a write then fails first, curl never reads the alert. So until the server has spoken, a
///    failed write counts as done, just as if the reset had come a moment later. An HTTP/1 server may likewise
///    answer an upload and close, so there this holds until all that it sent has been read.
/// 3. It bounds reading. Curl reads HTTP/2 frames for as long as they come, and calls nothing of ours for those
///    that carry no body. Past a round's allowance the socket seems empty to it, and the loop comes back later.
final class TLSWatcher {
  private static let bytesPerRound: Int = 128 << 10
  /// Tiny frames cost far more than their bytes.
  private static let timePerRound: Nanoseconds = .second / 500
  /// A record cannot be read in part. One that took too long is made up for, by the rounds that a request needs.
  private static let restingRounds: Int = 8
  /// More than curl writes between two reads.
  private static let maxDroppedBytes: Int = 4 << 20

  private let openSSL: OpenSSL
  private let rounds: RoundCounter
  private let readsSocket: Bool
  private let records: TLSRecords?
  @exclusivity(unchecked) private var reading: RoundAllowance
  @exclusivity(unchecked) private var firstRead: (round: Int, time: Nanoseconds) = (-1, 0)
  @exclusivity(unchecked) private var nextReadingRound: Int = 0
  /// Curl frees it as the connection closes, so only an open connection may be asked about it.
  private(set) var session: OpenSSL.Object?
  private var isHandshakeDone: Bool = false
  private var hasReadSinceHandshake: Bool = false
  private var hasReadToTheEnd: Bool = false
  private var droppedByteCount: Int = 0
  /// Whether the server picked one of the protocols that we offered (RFC 7301).
  private(set) var didAgreeOnProtocol: Bool = false
  /// Whether the peer has said that it sends no more. A bare end of the connection may be anyone's doing.
  private(set) var didReceiveCloseNotify: Bool = false
  /// The number of the fatal alert that the peer sent (RFC 8446 §6).
  private(set) var receivedAlert: Int?
  /// OpenSSL's `X509_V_ERR` value, if we refused the peer's certificate.
  private(set) var verifyError: Int?
  /// What the handshake showed, if it failed or `records` was given.
  private(set) var details: TLSDetails?

  /// Only a layer that reads from the socket is held back. Bytes that wait in another would wake nobody.
  init?(watching context: OpenSSL.Object, readsSocket: Bool, rounds: RoundCounter, records: TLSRecords?) {
    guard let openSSL = OpenSSL.loaded, watcherSlot >= 0 else { return nil }
    self.openSSL = openSSL
    self.rounds = rounds
    self.records = records
    self.readsSocket = readsSocket
    reading = RoundAllowance(limit: readsSocket ? Self.bytesPerRound : .max)
    let reference = Unmanaged.passUnretained(self)
    guard openSSL.setContextSlot(context, watcherSlot, reference.toOpaque()) == 1 else { return nil }
    _ = reference.retain()
    openSSL.setEventCallback(context, onEvent)
  }

  /// Whether OpenSSL holds bytes that curl has not asked for.
  var hasBufferedInput: Bool { session.map(openSSL.hasPendingInput) == 1 }

  /// Whether a write has failed, and was made to look done.
  var hasDroppedWrites: Bool { droppedByteCount > 0 }

  var didAgreeOnHTTP2: Bool { agreedProtocol.elementsEqual("h2".utf8) }

  private var agreedProtocol: UnsafeBufferPointer<UInt8> {
    var name: UnsafePointer<UInt8>?
    var length: UInt32 = 0
    if let session { openSSL.agreedProtocol(session, &name, &length) }
    return UnsafeBufferPointer(start: name, count: Int(length))
  }

  private func hasReadEnoughThisRound() -> Bool {
    guard rounds.number >= nextReadingRound else { return true }
    if firstRead.round != rounds.number {
      firstRead = (rounds.number, .now)
    } else if readsSocket && .now - firstRead.time > Self.timePerRound {
      nextReadingRound = rounds.number + Self.restingRounds
      return true
    }
    return reading.isSpent(in: rounds)
  }

  private var mayHaveLastWords: Bool {
    !hasReadSinceHandshake
      || (!hasReadToTheEnd && droppedByteCount < Self.maxDroppedBytes && !didAgreeOnHTTP2)
  }

  func postponeReading() { reading.spend(Self.bytesPerRound, in: rounds) }

  fileprivate func notice(_ event: Int32, value: Int32, on session: OpenSSL.Object) {
    if event & Event.handshakeDone != 0 && !isHandshakeDone {
      isHandshakeDone = true
      didAgreeOnProtocol = !agreedProtocol.isEmpty
      if let records, let seen = CertificateReader.loaded?.details(of: session) {
        details = records.completing(seen, isResumed: openSSL.isResumed(session) == 1)
      }
    }
    if event & Event.alert != 0 && event & Event.read != 0 && value & 0xFF == Event.closeNotify {
      didReceiveCloseNotify = true
    } else if event & Event.alert != 0, value >> 8 == Event.fatalLevel {
      if !isHandshakeDone { details = CertificateReader.loaded?.details(of: session) }
      if event & Event.read != 0 {
        receivedAlert = Int(value & 0xFF)
      } else if !isHandshakeDone, openSSL.verifyMode(session) != 0, openSSL.verifyResult(session) != 0 {
        verifyError = openSSL.verifyResult(session)
      }
    }
    guard event & Event.handshakeStart != 0, let stream = openSSL.streamOfSession(session) else { return }
    self.session = session
    openSSL.setStreamArgument(stream, Unmanaged.passUnretained(self).toOpaque())
    openSSL.setStreamCallback(stream, onStreamOperation)
  }

  /// Returns what OpenSSL should take as the operation's result.
  fileprivate func filter(
    _ operation: Int32, on stream: OpenSSL.Object, size: Int, result: Int, count: UnsafeMutablePointer<Int>?
  ) -> Int {
    switch operation {
    case StreamOperation.willRead where hasReadEnoughThisRound():
      openSSL.setStreamFlags(stream, StreamOperation.readFlag | StreamOperation.retryFlag)
      return -1
    case StreamOperation.didRead where result > 0:
      reading.spend(count?.pointee ?? 0, in: rounds)
      hasReadSinceHandshake = isHandshakeDone
    case StreamOperation.didRead:
      hasReadToTheEnd = openSSL.testStreamFlags(stream, StreamOperation.retryFlag) == 0
    case StreamOperation.didWrite where result <= 0 && mayHaveLastWords:
      guard openSSL.testStreamFlags(stream, StreamOperation.retryFlag) == 0 else { break }
      droppedByteCount += size
      count?.pointee = size
      return 1
    default: break
    }
    return result
  }
}

/// OpenSSL's `SSL_CB` values.
private enum Event {
  static let read: Int32 = 0x04
  static let handshakeStart: Int32 = 0x10
  static let handshakeDone: Int32 = 0x20
  static let alert: Int32 = 0x4000
  static let fatalLevel: Int32 = 2
  static let closeNotify: Int32 = 0
}

/// OpenSSL's `BIO_CB` and `BIO_FLAGS` values.
private enum StreamOperation {
  static let free: Int32 = 0x01
  static let willRead: Int32 = 0x02
  static let didRead: Int32 = 0x82
  static let didWrite: Int32 = 0x83
  static let readFlag: Int32 = 0x01
  static let retryFlag: Int32 = 0x08
}

/// Where an `SSL_CTX` keeps its watcher, which it releases when it is freed.
private let watcherSlot: Int32 = {
  let contextClass: Int32 = 1
  let release: OpenSSL.SlotDestructor = { _, watcher, _, _, _, _ in
    if let watcher { Unmanaged<TLSWatcher>.fromOpaque(watcher).release() }
  }
  return OpenSSL.loaded?.newSlot(contextClass, 0, nil, nil, nil, release) ?? -1
}()

private func watcher(at address: OpenSSL.Object?) -> TLSWatcher? {
  address.map { Unmanaged<TLSWatcher>.fromOpaque($0).takeUnretainedValue() }
}

private let onEvent: OpenSSL.EventCallback = { session, event, value in
  guard let openSSL = OpenSSL.loaded else { return }
  watcher(at: openSSL.contextSlot(openSSL.contextOfSession(session), watcherSlot))?.notice(
    event, value: value, on: session)
}

private let onStreamOperation: OpenSSL.StreamCallback = { stream, operation, _, size, _, _, result, count in
  guard operation != StreamOperation.free else { return Int(result) }
  return watcher(at: OpenSSL.loaded?.streamArgument(stream))?
    .filter(operation, on: stream, size: size, result: Int(result), count: count) ?? Int(result)
}
