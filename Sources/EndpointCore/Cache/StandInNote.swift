import Synchronization

/// What a load has learned on its way about a stored answer that could replace its failure.
final class StandInNote: Sendable {
  private let isKnownToLack: Atomic<Bool> = Atomic(false)
  private let hasSourceFailed: Atomic<Bool> = Atomic(false)

  func note(isStored: Bool) { isKnownToLack.store(!isStored, ordering: .relaxed) }

  /// A source of credentials may throw an error of any type.
  func noteSourceFailure() { hasSourceFailed.store(true, ordering: .relaxed) }

  /// These are the statuses of RFC 5861 §4.
  func mayReplace(status: Int) -> Bool {
    [500, 502, 503, 504].contains(status) && !isKnownToLack.load(ordering: .relaxed)
  }

  func mayReplace(_ error: any Error) -> Bool {
    let failure = TransportError(matching: error)
    guard failure?.kind != .cancelled, failure?.kind != .shutDown else { return false }
    return hasSourceFailed.load(ordering: .relaxed)
      || (failure?.isTransient == true && !isKnownToLack.load(ordering: .relaxed))
  }
}

extension TransportError {
  /// The end of a request that asked the cache alone. No caller ever sees it.
  static var noStandIn: TransportError {
    TransportError(kind: .resources, message: "the cache has no answer to stand in", requestWasSent: false)
  }
}
