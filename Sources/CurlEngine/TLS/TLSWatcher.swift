/// Sits beneath one layer of TLS, through OpenSSL's own callbacks, for as long as its connection lasts.
///
/// Curl reads HTTP/2 frames for as long as they come, and calls nothing of ours for those that carry no body.
/// Past a round's allowance the socket seems empty to it. The socket stays readable, so the loop comes back.
final class TLSWatcher {
  private static let bytesPerRound: Int = 128 << 10

  private let openSSL: OpenSSL
  private let rounds: RoundCounter
  @exclusivity(unchecked) private var reading: RoundAllowance
  /// Curl frees it as the connection closes, so only an open connection may be asked about it.
  private var session: OpenSSL.Object?

  /// Only a layer that reads from the socket is held back. Bytes that wait in another would wake nobody.
  init?(watching context: OpenSSL.Object, readsSocket: Bool, rounds: RoundCounter) {
    guard let openSSL = OpenSSL.loaded, watcherSlot >= 0 else { return nil }
    self.openSSL = openSSL
    self.rounds = rounds
    reading = RoundAllowance(limit: readsSocket ? Self.bytesPerRound : .max)
    let reference = Unmanaged.passUnretained(self)
    guard openSSL.setContextSlot(context, watcherSlot, reference.toOpaque()) == 1 else { return nil }
    _ = reference.retain()
    openSSL.setEventCallback(context, onEvent)
  }

  /// Whether OpenSSL holds bytes that curl has not asked for.
  var hasBufferedInput: Bool { session.map(openSSL.hasPendingInput) == 1 }

  fileprivate func notice(_ event: Int32, on session: OpenSSL.Object) {
    guard event & Event.handshakeStart != 0, let stream = openSSL.streamOfSession(session) else { return }
    self.session = session
    openSSL.setStreamArgument(stream, Unmanaged.passUnretained(self).toOpaque())
    openSSL.setStreamCallback(stream, onStreamOperation)
  }

  /// Returns what OpenSSL should take as the operation's result.
  fileprivate func filter(
    _ operation: Int32, on stream: OpenSSL.Object, result: Int, count: UnsafeMutablePointer<Int>?
  ) -> Int {
    if operation == StreamOperation.willRead, reading.isSpent(in: rounds) {
      openSSL.setStreamFlags(stream, StreamOperation.retryReadFlags)
      return -1
    }
    if operation == StreamOperation.didRead, result > 0 { reading.spend(count?.pointee ?? 0, in: rounds) }
    return result
  }
}

/// OpenSSL's `SSL_CB` values.
private enum Event {
  static let handshakeStart: Int32 = 0x10
}

/// OpenSSL's `BIO_CB` and `BIO_FLAGS` values.
private enum StreamOperation {
  static let free: Int32 = 0x01
  static let willRead: Int32 = 0x02
  static let didRead: Int32 = 0x82
  static let retryReadFlags: Int32 = 0x09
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

private let onEvent: OpenSSL.EventCallback = { session, event, _ in
  guard let openSSL = OpenSSL.loaded else { return }
  watcher(at: openSSL.contextSlot(openSSL.contextOfSession(session), watcherSlot))?.notice(event, on: session)
}

private let onStreamOperation: OpenSSL.StreamCallback = { stream, operation, _, _, _, _, result, count in
  guard operation != StreamOperation.free else { return Int(result) }
  return watcher(at: OpenSSL.loaded?.streamArgument(stream))?
    .filter(operation, on: stream, result: Int(result), count: count) ?? Int(result)
}
