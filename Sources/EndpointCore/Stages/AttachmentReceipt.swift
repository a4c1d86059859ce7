import Synchronization

/// Proof that an attempt attached a file or a stream to a response.
final class AttachmentReceipt: Sendable {
  private let flag: Atomic<Bool> = Atomic(false)

  var isIssued: Bool { flag.load(ordering: .acquiring) }

  func issue() { flag.store(true, ordering: .releasing) }
}
