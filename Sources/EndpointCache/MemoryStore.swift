import EndpointCore
import Foundation

/// Entries in memory.
final class MemoryStore: CacheStore {
  /// Unchecked because the store's lock guards `lastUse`.
  private final class Slot: @unchecked Sendable {
    let entry: CacheEntry
    let cost: Int
    var lastUse: UInt64 = 0

    init(_ entry: CacheEntry, for key: CacheKey) {
      self.entry = entry
      let bookkeeping = 640
      cost =
        entry.body.count + key.resource.utf8.count + key.asker.utf8.count + bookkeeping
        + entry.head.headers.reduce(0) { $0 + $1.name.utf8.count + $1.value.utf8.count + 64 }
    }
  }

  private struct State {
    /// By resource, and then by asker.
    var slots: [String: [String: Slot]] = [:]
    var cost: Int = 0
    var useCount: UInt64 = 0

    mutating func touch(_ slot: Slot) {
      useCount += 1
      slot.lastUse = useCount
    }

    mutating func remove(_ key: CacheKey) {
      cost -= slots[key.resource]?.removeValue(forKey: key.asker)?.cost ?? 0
      if slots[key.resource]?.isEmpty == true { slots[key.resource] = nil }
    }
  }

  private struct Draft: EntryDraft {
    let store: MemoryStore
    let head: StoredHead
    let key: CacheKey
    let share: WritingRoom.Share
    let body: Locked<Data> = Locked(Data())

    func append(_ bytes: Data) throws {
      try share.grow(by: bytes.count)
      body.withLock { if $0.isEmpty { $0 = bytes } else { $0.append(bytes) } }
    }

    /// A buffer that has grown has spare room, which the cap would not see.
    func commit() {
      let exact = body.withLock { $0.withUnsafeBytes { Data(copying: $0) } }
      store.insert(CacheEntry(head: head, body: .bytes(exact)), for: key)
      share.release()
    }
  }

  let room: WritingRoom
  private let state: Locked<State> = Locked(State())

  init(maxBytes: Int) { room = WritingRoom(maxBytes: maxBytes) }

  func entry(for key: CacheKey, wantedBy request: TransportRequest, in transport: TransportContext)
    -> CacheEntry?
  {
    state.withLock { state in
      guard let slot = state.slots[key.resource]?[key.asker] else { return nil }
      state.touch(slot)
      return slot.entry
    }
  }

  func head(for key: CacheKey) -> StoredHead? {
    state.withLock { $0.slots[key.resource]?[key.asker]?.entry.head }
  }

  /// No other process shares it, and `CacheFills` knows of the changes in this one.
  func changeStamp(of resource: String) -> UInt64 { 0 }

  func beginEntry(
    _ head: StoredHead, for key: CacheKey, sentFor request: TransportRequest, in transport: TransportContext,
    changeStamp: UInt64, share: WritingRoom.Share
  ) -> (
    any EntryDraft
  )? {
    Draft(store: self, head: head, key: key, share: share)
  }

  func remove(_ key: CacheKey) { state.withLock { $0.remove(key) } }

  func removeEntries(of resource: String) {
    state.withLock { state in
      state.cost -= state.slots.removeValue(forKey: resource)?.values.reduce(0) { $0 + $1.cost } ?? 0
    }
  }

  func removeAll() { state.withLock { $0 = State() } }

  func check() {}

  private func insert(_ entry: CacheEntry, for key: CacheKey) {
    let slot = Slot(entry, for: key)
    state.withLock { state in
      state.remove(key)
      guard slot.cost <= room.maxBytes else { return }
      if slot.cost > room.maxBytes - state.cost {
        evict(&state, downTo: min(room.lowMark, room.maxBytes - slot.cost))
      }
      state.slots[key.resource, default: [:]][key.asker] = slot
      state.cost += slot.cost
      state.touch(slot)
    }
  }

  private func evict(_ state: inout State, downTo limit: Int) {
    let all = state.slots.flatMap { resource, slots in
      slots.map { (key: CacheKey(resource: resource, asker: $0.key), lastUse: $0.value.lastUse) }
    }
    for victim in all.sorted(by: { $0.lastUse < $1.lastUse }) where state.cost > limit {
      state.remove(victim.key)
    }
  }
}
