import Synchronization

/// What a load has done so far. All its attempts and hops share it, under any decorator.
package final class LoadProgress: Sendable {
  private static let lastPlace: Atomic<Int> = Atomic(0)

  /// Where it stands in any line. A load that fetches a credential for others is ahead of them all.
  package let place: Int
  private let claimsToGoFirst: Atomic<Bool> = Atomic(false)
  private let destinations: Atomic<UInt64> = Atomic(0)
  private let failedDestinations: Atomic<UInt64> = Atomic(0)
  private let sourceFailureFlag: Atomic<Bool> = Atomic(false)
  private let sourceRestSpan: Atomic<Nanoseconds> = Atomic(0)
  private let serials: Atomic<Int32> = Atomic(0)
  private let attempts: Atomic<Int>
  private let retries: Atomic<Int> = Atomic(0)
  private let sendings: Atomic<Int> = Atomic(0)
  private let effectFlag: Atomic<Bool> = Atomic(false)
  private let attachmentFlag: Atomic<Bool> = Atomic(false)
  private let fallbackSign: Atomic<Int8> = Atomic(0)
  /// Made when it is first needed, as most loads have no listener.
  private let verdict: AtomicLazyReference<Locked<Verdict>> = AtomicLazyReference()
  /// Much cheaper to ask than `verdict`.
  private let hasVerdict: Atomic<Bool> = Atomic(false)
  private let endFlag: Atomic<Bool> = Atomic(false)

  init(firstAttempt: Int, goesFirst: Bool) {
    attempts = Atomic(firstAttempt)
    place = goesFirst ? .min : Self.lastPlace.wrappingAdd(1, ordering: .relaxed).newValue
  }

  var isRunning: Bool { !endFlag.load(ordering: .acquiring) }
  /// The number of the latest attempt, whatever led to it.
  package var latestAttempt: Int { attempts.load(ordering: .relaxed) }
  /// The attempts that count toward a retry policy, after the first. A failover or a new token does not.
  package var retryCount: Int { retries.load(ordering: .relaxed) }
  /// Grows whenever something may have reached a server.
  package var sentCount: Int { sendings.load(ordering: .relaxed) }
  /// Whether a server may have acted on a POST or PATCH of the latest attempt. That attempt's outcome may be of
  /// another request, which a user's decorator has made since.
  package var mayHaveHadEffect: Bool { effectFlag.load(ordering: .relaxed) }
  /// Whether an attempt has given a file or a stream, which a decorator must not lose.
  var hadAttachment: Bool { attachmentFlag.load(ordering: .acquiring) }

  /// Whether the load has looked, and its transport's `LoadFallback` had nothing for any of its hops.
  package var lacksFallback: Bool { fallbackSign.load(ordering: .relaxed) == 1 }

  package func noteFallback(isAvailable: Bool) {
    fallbackSign.bitwiseOr(isAvailable ? 2 : 1, ordering: .relaxed)
  }

  /// Where its attempts that are under way went, as a bit for each replica.
  package var destinationsUnderWay: UInt64 { destinations.load(ordering: .relaxed) }

  package func noteUnderWay(_ isUnderWay: Bool, at mask: UInt64) {
    _ =
      isUnderWay
      ? destinations.bitwiseOr(mask, ordering: .relaxed) : destinations.bitwiseAnd(~mask, ordering: .relaxed)
  }

  /// Carries the replicas that have failed it across a `Restart`, so that they are not tried again.
  package func exchangeFailedDestinations(for mask: UInt64) -> UInt64 {
    failedDestinations.exchange(mask, ordering: .relaxed)
  }

  /// Whether a token or a key could not be had. Its source may fail with an error of any kind.
  package var hasSourceFailed: Bool {
    get { sourceFailureFlag.load(ordering: .relaxed) }
    set { sourceFailureFlag.store(newValue, ordering: .relaxed) }
  }

  /// How long that source was still to be left alone when it was asked.
  package var sourceRest: Nanoseconds {
    get { sourceRestSpan.load(ordering: .relaxed) }
    set { sourceRestSpan.store(newValue, ordering: .relaxed) }
  }

  func nextSerial() -> Int32 { serials.wrappingAdd(1, ordering: .relaxed).newValue }

  func countAttempt() -> Int {
    effectFlag.store(false, ordering: .relaxed)
    return attempts.wrappingAdd(1, ordering: .relaxed).newValue
  }

  package func countRetry() { retries.wrappingAdd(1, ordering: .relaxed) }

  func note(_ response: TransportResponse, to method: RequestMethod) {
    guard !response.isFromCacheAlone else { return }
    // These statuses say that the request was turned away.
    let status = response.statusCode
    noteSending(
      mayHaveEffect: status != 400 && status != 401 && status != 403 && status != 429 && !method.isIdempotent)
  }

  func note(_ error: any Error, of method: RequestMethod) {
    if (error as? TransportError)?.requestWasSent == true { noteSending(mayHaveEffect: !method.isIdempotent) }
  }

  private func noteSending(mayHaveEffect: Bool) {
    sendings.wrappingAdd(1, ordering: .relaxed)
    if mayHaveEffect { effectFlag.store(true, ordering: .relaxed) }
  }

  /// A hop has been turned back at the gate, so the next need not queue for a connection again.
  func keepPlace() { claimsToGoFirst.store(true, ordering: .relaxed) }

  package func takeClaimToGoFirst() -> Bool {
    claimsToGoFirst.exchange(false, ordering: .relaxed) || place == .min
  }

  func noteAttachment() { attachmentFlag.store(true, ordering: .releasing) }

  func addToVerdict(_ listener: @escaping Verdict.Listener, for send: Verdict.Send) {
    (verdict.load() ?? verdict.storeIfNil(Locked(Verdict()))).withLock { $0.add(listener, for: send) }
    hasVerdict.store(true, ordering: .releasing)
  }

  /// Takes the listeners of one send, or of all. Nil if there have never been any.
  func takeVerdict(of send: Verdict.Send? = nil) -> Verdict? {
    hasVerdict.load(ordering: .acquiring) ? verdict.load()?.withLock { $0.take(send) } : nil
  }

  func end() { endFlag.store(true, ordering: .releasing) }

  /// The error for the caller. Inside the load, `requestWasSent` speaks of one attempt, and here of all.
  func finalError(_ error: any Error) -> any Error {
    guard sentCount > 0, let failure = error as? TransportError else { return error }
    return failure.sent(true)
  }
}
