import Foundation

/// Gathers a body in memory, within its plan's limit.
package struct BodyCollector {
  /// A claimed length is believed only up to this multiple of what has come.
  private static let trustFactor: Int = 16
  private static let firstReservation: Int = 64 << 10
  package private(set) var data: Data = Data()
  package private(set) var isTruncated: Bool = false
  private let plan: BodyPlan
  private let announcedLength: Int
  private var reserved: Int = 0

  package init(_ plan: BodyPlan, announcedLength: Int64? = nil) {
    self.plan = plan
    self.announcedLength = Int(clamping: announcedLength ?? 0)
  }

  /// Returns false once the body has been cut, and no more of it is wanted.
  package mutating func append(_ bytes: UnsafeBufferPointer<UInt8>) throws(TransportError) -> Bool {
    let count = data.count
    let expected = max(count + bytes.count, announcedLength)
    guard plan.truncates || expected <= plan.limit else { throw plan.tooLarge }
    if count + bytes.count > reserved && expected > count + bytes.count {
      reserved = min(
        expected, plan.limit, max(Self.firstReservation, Self.trustFactor * (count + bytes.count)))
      data.reserveCapacity(reserved)
    }
    isTruncated = bytes.count > plan.limit - count
    data.append(UnsafeBufferPointer(rebasing: bytes.prefix(plan.limit - count)))
    return !isTruncated
  }

  /// Reads to the end, or until the body has been cut.
  mutating func append(contentsOf reader: BodyReader) async throws(TransportError) {
    var chunk: [UInt8] = []
    while try await reader.refill(&chunk) {
      guard try chunk.withUnsafeBufferPointer({ bytes throws(TransportError) in try append(bytes) }) else {
        return
      }
    }
  }
}
