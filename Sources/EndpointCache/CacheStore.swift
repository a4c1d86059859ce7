import EndpointCore
import Foundation

/// A stored response.
struct CacheEntry: Sendable {
  enum Body: Sendable {
    case bytes(Data)
    /// It has been checked. The lease is for the file, and for a download's own.
    case file(OpenFile, Range<Int64>, DescriptorLease)

    var count: Int {
      switch self {
      case .bytes(let data): data.count
      case .file(_, let range, _): range.count
      }
    }

    func produce(_ emit: (Data) async throws -> Void) async throws {
      switch self {
      case .bytes(let data): try await emit(data)
      case .file(let file, let range, let lease):
        defer { withExtendedLifetime(lease) {} }
        try await file.produce(range, emit)
      }
    }
  }

  var head: StoredHead
  let body: Body
}

/// Where a cache keeps its entries, under a cap on their bytes.
protocol CacheStore: Sendable {
  var room: WritingRoom { get }
  /// Nil also for an entry that is damaged.
  /// It throws if the descriptors for a large one do not come free in time.
  nonisolated(nonsending) func entry(
    for key: CacheKey, wantedBy request: TransportRequest, in transport: TransportContext
  ) async throws -> CacheEntry?
  /// The same without the body, which is not checked.
  nonisolated(nonsending) func head(for key: CacheKey) async -> StoredHead?
  /// Changes when any process ends the resource's entries.
  nonisolated(nonsending) func changeStamp(of resource: String) async -> UInt64
  /// Nil if it must not be stored. It is not committed if `changeStamp`, taken before its request, no longer holds.
  func beginEntry(
    _ head: StoredHead, for key: CacheKey, sentFor request: TransportRequest, in transport: TransportContext,
    changeStamp: UInt64, share: WritingRoom.Share
  ) async -> (any EntryDraft)?
  func remove(_ key: CacheKey) async
  func removeEntries(of resource: String) async
  func removeAll() async throws
  /// Throws if nothing could be stored.
  func check() async throws
}

/// An entry that is being written, by one task at a time. One that is released before `commit` leaves nothing.
protocol EntryDraft: Sendable {
  func append(_ bytes: Data) async throws
  func commit() async throws
}

/// Bounds the bodies that are being copied as they arrive, together, by the cache's own cap.
final class WritingRoom: Sendable {
  struct Full: Error {}

  /// Gives its bytes back when it is released.
  final class Share: Sendable {
    private let room: WritingRoom
    private let count: Locked<Int> = Locked(0)

    init(of room: WritingRoom) { self.room = room }

    deinit { release() }

    func grow(by added: Int) throws {
      try room.used.withLock { used in
        guard added <= room.maxBytes - used else { throw Full() }
        used += added
      }
      count.withLock { $0 += added }
    }

    func release() {
      let freed = count.withLock { exchange(&$0, with: 0) }
      room.used.withLock { $0 -= freed }
    }
  }

  let maxBytes: Int
  private let used: Locked<Int> = Locked(0)

  init(maxBytes: Int) { self.maxBytes = max(0, maxBytes) }

  /// What eviction makes the entries shrink to, so that it need not run for each new one.
  var lowMark: Int { maxBytes - maxBytes / 10 }
}
