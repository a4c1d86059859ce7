import EndpointCore

/// Keeps one trust or identity up to date with its files, and remembers the last that worked.
///
/// Files are looked at only when a request needs them, so an idle transport does nothing.
/// Unchecked because the loop's queue guards it; reads come back through the loop.
final class WatchedTLSFiles: @unchecked Sendable {
  /// From this age a check runs beside the requests.
  private static let refreshAge: Nanoseconds = .second / 2
  /// From this age requests wait for the check, which is what bounds a rotation's delay.
  private static let maxAge: Nanoseconds = .second * 9 / 10

  let reader: TLSFileReader
  private(set) var current: TLSFileSnapshot?
  private var fallback: TLSFileSnapshot?
  private var proven: TLSFileSnapshot?
  private var rejected: TLSFileSnapshot?
  private var failure: TransportError?
  private var stamps: [FileStamp?]?
  private var checkTime: Nanoseconds = 0
  private var isChecking: Bool = false
  private var waiters: [ObjectIdentifier: Transfer] = [:]
  private var warning: String?
  private(set) var lastUse: Nanoseconds = 0

  init(_ reader: TLSFileReader) { self.reader = reader }

  /// Whether `current` may be used with no further ado.
  func isFresh(at now: Nanoseconds) -> Bool {
    warning == nil && now - checkTime < (isChecking ? Self.maxAge : Self.refreshAge)
  }

  /// Nil if the files must be looked at first. The transfer is then dispatched again.
  func snapshot(for transfer: Transfer, at now: Nanoseconds) throws(TransportError) -> TLSFileSnapshot? {
    lastUse = now
    // A check that the request waited for is fresh for it, however long the disk took.
    let age = transfer.hop.checkedFiles.contains { $0 === self } ? 0 : current == nil ? .max : now - checkTime
    let mustWait = age >= Self.maxAge
    if mustWait || age >= Self.refreshAge { check(on: transfer.loop, at: now) }
    guard !mustWait else {
      waiters[ObjectIdentifier(transfer)] = transfer
      transfer.hop.awaitedFiles = self
      return nil
    }
    if let warning = warning.take() { transfer.warnings.append(warning) }
    guard let current else { throw failure ?? .tls(.unreadableFile, "the TLS files could not be read") }
    return current
  }

  func forget(_ transfer: Transfer) { waiters[ObjectIdentifier(transfer)] = nil }

  func noteHandshake(with snapshot: TLSFileSnapshot) { if snapshot === current { proven = snapshot } }

  /// OpenSSL refused a snapshot. Returns whether there is another to try.
  func reject(_ snapshot: TLSFileSnapshot, reason: String) -> Bool {
    guard snapshot === current else { return current != nil }
    guard snapshot !== proven, let fallback = fallback.take() else { return false }
    (rejected, current) = (snapshot, fallback)
    warning = "the replaced TLS files were refused (\(reason)), so the last good ones stay in use"
    return true
  }

  private func check(on loop: EventLoop, at now: Nanoseconds) {
    guard !isChecking else { return }
    isChecking = true
    WorkerExecutor.secrets.run { [reader, current, known = stamps] in
      let stamps = reader.stamps()
      let result =
        stamps == known ? nil : Result { () throws(TransportError) in try reader.read(replacing: current) }
      let isSettled = !stamps.contains { $0?.isRecent == true }
      loop.submit(.run { self.finishCheck(result, stamps: isSettled ? stamps : nil, startedAt: now) })
    }
  }

  private func finishCheck(
    _ result: Result<TLSFileSnapshot, TransportError>?, stamps: [FileStamp?]?, startedAt time: Nanoseconds
  ) {
    (isChecking, checkTime, self.stamps) = (false, time, stamps)
    switch result {
    case .success(let snapshot)?:
      failure = nil
      if !snapshot.hasSameBytes(as: current) && !snapshot.hasSameBytes(as: rejected) {
        (fallback, current) = (proven ?? current, snapshot)
      }
    case .failure(let error)?:
      if current != nil && error.message != failure?.message {
        warning = "\(error.message), so the last good TLS files stay in use"
      }
      (failure, self.stamps) = (error, nil)
    case nil: break
    }
    let waiting = waiters.values.sorted { $0.clock.startTime < $1.clock.startTime }
    waiters = [:]
    for transfer in waiting {
      transfer.hop.awaitedFiles = nil
      transfer.hop.checkedFiles.append(self)
      transfer.dispatch()
    }
  }
}
