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
  private var survey: TLSFileSurvey?
  private var checkTime: Nanoseconds = 0
  private var isChecking: Bool = false
  private var waiters: [ObjectIdentifier: any CredentialWaiter] = [:]
  private var warning: String?
  private(set) var lastUse: Nanoseconds = 0

  init(_ reader: TLSFileReader) { self.reader = reader }

  /// Whether `current` may be used with no further ado.
  func isFresh(at now: Nanoseconds) -> Bool {
    warning == nil && now - checkTime < (isChecking ? Self.maxAge : Self.refreshAge)
  }

  /// Nil if the files must be looked at first. The transfer is then dispatched again.
  func snapshot(for waiter: any CredentialWaiter, on loop: any LoopQueue, at now: Nanoseconds)
    throws(TransportError) -> TLSFileSnapshot?
  {
    lastUse = now
    let age =
      waiter.credentialWait.checkedFiles(of: reader.source) === self
      ? 0 : current == nil ? .max : now - checkTime
    let mustWait = age >= Self.maxAge
    if mustWait || age >= Self.refreshAge { check(on: loop, at: now) }
    guard !mustWait else {
      waiters[ObjectIdentifier(waiter)] = waiter
      waiter.credentialWait.begin(for: self)
      return nil
    }
    if let warning = warning.take() { waiter.warn(warning) }
    guard let current else { throw failure ?? .tls(.unreadableFile, "the TLS files could not be read") }
    return current
  }

  func forget(_ waiter: any CredentialWaiter) { waiters[ObjectIdentifier(waiter)] = nil }

  func noteHandshake(with snapshot: TLSFileSnapshot) { if snapshot === current { proven = snapshot } }

  /// OpenSSL refused a snapshot. Returns whether there is another to try.
  func reject(_ snapshot: TLSFileSnapshot, reason: String) -> Bool {
    guard snapshot === current else { return current != nil }
    guard snapshot !== proven, let fallback = fallback.take() else { return false }
    (rejected, current) = (snapshot, fallback)
    warning = "the replaced TLS files were refused (\(reason)), so the last good ones stay in use"
    return true
  }

  private func check(on loop: any LoopQueue, at now: Nanoseconds) {
    guard !isChecking else { return }
    isChecking = true
    WorkerExecutor.secrets.run { [reader, current, known = survey] in
      let survey = try? TLSFileSurvey(of: reader, after: known)
      let result =
        survey != nil && survey == known
        ? nil : Result { () throws(TransportError) in try reader.read(replacing: current) }
      let settled = survey?.isSettled == true ? survey : nil
      loop.run { self.finishCheck(result, survey: settled, startedAt: now) }
    }
  }

  private func finishCheck(
    _ result: Result<TLSFileSnapshot, TransportError>?, survey: TLSFileSurvey?, startedAt time: Nanoseconds
  ) {
    isChecking = false
    checkTime = time
    self.survey = survey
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
      failure = error
      self.survey = nil
    case nil: break
    }
    let waiting = waiters.values.sorted { $0.startTime < $1.startTime }
    waiters = [:]
    for waiter in waiting {
      waiter.credentialWait.finish()
      waiter.dispatch()
    }
  }
}
