import Synchronization

/// Calls back the requests that still wait to go to a replica, once that has failed.
final class Recall: Sendable {
  private let flag: Atomic<Bool> = Atomic(false)

  var isIssued: Bool { flag.load(ordering: .relaxed) }

  func issue() { flag.store(true, ordering: .relaxed) }
}
