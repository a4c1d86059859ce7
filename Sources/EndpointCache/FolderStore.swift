import EndpointCore
import Foundation
import Synchronization

/// Entries in a folder. All its work runs off the caller's thread.
final class FolderStore: CacheStore {
  /// The entry's file must stay open.
  private struct LeaseNeeded: Error {}

  /// A larger entry is checked in pieces, and then read again as it is wanted.
  private static let wholeReadBytes: Int = 1 << 20

  let room: WritingRoom
  private let folder: CacheFolder
  /// Each look at the folder briefly holds a descriptor that the budget does not count. So only as many run at once as
  /// fit in the sixteenth of the limit that the budget leaves free.
  private let lane: WorkerExecutor = WorkerExecutor(
    name: "cache", width: max(2, min(8, ProcessLimit.descriptors / 32)), replacesBlockedThreads: false)

  /// Each with the bytes that it was decoded from. Decoding costs more than all the rest of a hit.
  private let heads: Locked<RecentValues<String, (bytes: Data, head: StoredHead)>> = Locked(
    RecentValues(capacity: 1024))

  init(path: String, maxBytes: Int) {
    room = WritingRoom(maxBytes: maxBytes)
    folder = CacheFolder(path: path, room: room)
  }

  func entry(for key: CacheKey, wantedBy request: TransportRequest, in transport: TransportContext)
    async throws -> CacheEntry?
  {
    func read(holding lease: DescriptorLease?) async throws -> CacheEntry? {
      try await lane.perform { try self.read(CacheFolder.name(of: key), holding: lease) }
    }
    do {
      return try await read(holding: nil)
    } catch is LeaseNeeded {
      let claim = DescriptorClaim.files(
        1 + (request.isDownload ? DescriptorClaim.filesOfDownload : 0))
      let lease = try await transport.budget.lease(claim, for: request, in: transport)
      return try? await read(holding: lease)
    } catch {
      return nil
    }
  }

  func head(for key: CacheKey) async -> StoredHead? {
    try? await lane.perform { [self] in
      let name = CacheFolder.name(of: key)
      let start = try OpenFile(folder.path(of: name), flags: O_RDONLY | O_NOFOLLOW).read(
        Self.wholeReadBytes, at: 0)
      return head(in: start, named: name)?.head
    }
  }

  func changeStamp(of resource: String) async -> UInt64 {
    (try? await lane.perform { [folder] in folder.changeStamp(of: resource) }) ?? 0
  }

  func beginEntry(
    _ head: StoredHead, for key: CacheKey, sentFor request: TransportRequest, in transport: TransportContext,
    changeStamp: UInt64, share: WritingRoom.Share
  ) async -> (any EntryDraft)? {
    // A redirect or a link may repeat the request's key, which must not reach the disk.
    var hidden = HiddenValues()
    hidden.add(request)
    guard !hidden.areRepeated(in: head.headers.map(\.value).joined(separator: "\n")),
      let wait = try? Wait(for: "the cache's folder", by: request, in: transport).throughGracePeriod,
      let lease = try? await transport.budget.lease(
        .files(1), by: wait, within: Defaults.shortestDescriptorWait)
    else { return nil }
    return FileDraft(
      head, for: key, in: folder, changeStamp: changeStamp, share: share, lease: lease, wait: wait)
  }

  func remove(_ key: CacheKey) async {
    _ = try? await lane.perform { [folder] in
      unlink(folder.path(of: CacheFolder.name(of: key)))
    }
  }

  func removeEntries(of resource: String) async {
    try? await lane.perform { [folder] in folder.removeEntries(of: resource) }
  }

  func removeAll() async throws { try await folder.ledgerLane.perform(folder.removeAll) }

  func check() async throws {
    try await lane.perform { [folder] in
      try FileDraft.checkChecksum()
      unlink(try folder.makeDraft().path)
    }
  }

  private func head(in start: Data, named name: String) -> (head: StoredHead, offset: Int)? {
    if let known = heads.withLock({ $0[name] }), start.prefix(known.bytes.count) == known.bytes {
      return (known.head, known.bytes.count)
    }
    guard let found = EntryFormat.head(in: start, named: name) else { return nil }
    if found.offset <= 4096 {
      heads.withLock { $0[name] = (Data(Array(start.prefix(found.offset))), found.head) }
    }
    return found
  }

  private func read(_ name: String, holding lease: DescriptorLease?) throws -> CacheEntry? {
    // Nothing is read before the folder is known to be ours alone.
    if folder.owner == nil { try folder.prepare() }
    let file = try OpenFile(folder.path(of: name), flags: O_RDONLY | O_NOFOLLOW)
    let status = try file.status()
    guard EntryFormat.isAvailable, status.isRegularFile, status.st_uid == folder.owner else { return nil }
    let end = Int(status.st_size) - EntryFormat.checksumBytes
    if end > Self.wholeReadBytes && lease == nil { throw LeaseNeeded() }
    guard end >= 0 else { return nil }
    let isSmall = end <= Self.wholeReadBytes
    let first = try file.read(isSmall ? end + EntryFormat.checksumBytes : Self.wholeReadBytes, at: 0)
    let start = first.prefix(end)
    guard let (head, offset) = head(in: start, named: name) else { return nil }
    var checksum = EntryFormat.checksum(0, adding: start)
    for position in stride(from: start.count, to: end, by: OpenFile.chunkSize) {
      checksum = EntryFormat.checksum(
        checksum, adding: try file.read(min(OpenFile.chunkSize, end - position), at: Int64(position)))
    }
    let stated = isSmall ? first.dropFirst(end) : try file.read(EntryFormat.checksumBytes, at: Int64(end))
    guard stated == EntryFormat.end(checksum: checksum) else { return nil }
    FileDraft.markUse(of: file)
    guard !isSmall else { return CacheEntry(head: head, body: .bytes(Data(start[offset...]))) }
    return lease.map {
      CacheEntry(head: head, body: .file(file, Int64(offset)..<Int64(end), $0))
    }
  }
}

private final class FileDraft: EntryDraft {
  private struct Progress {
    let file: OpenFile
    let path: String
    var size: Int = 0
    var checksum: UInt32 = 0
  }

  private let head: StoredHead
  private let name: String
  private let resource: String
  private let changeStamp: UInt64
  private let folder: CacheFolder
  private let share: WritingRoom.Share
  private let lease: DescriptorLease
  private let wait: Wait
  private let isWanted: Atomic<Bool> = Atomic(true)
  private let progress: Locked<Progress?> = Locked(nil)

  init(
    _ head: StoredHead, for key: CacheKey, in folder: CacheFolder, changeStamp: UInt64,
    share: WritingRoom.Share, lease: DescriptorLease, wait: Wait
  ) {
    self.head = head
    name = CacheFolder.name(of: key)
    resource = key.resource
    self.changeStamp = changeStamp
    self.folder = folder
    self.share = share
    self.lease = lease
    self.wait = wait
  }

  deinit {
    guard let left = progress.withLock({ $0.take() }) else { return }
    WorkerExecutor.disk.run { [lease, share] in
      withExtendedLifetime((lease, share, left.file)) { _ = unlink(left.path) }
    }
  }

  static func checkChecksum() throws {
    guard EntryFormat.isAvailable else {
      throw SystemFailure("check entries, as this libcurl has no zlib", code: ENOTSUP)
    }
  }

  /// The kernel's own time is too coarse to tell quick uses apart.
  static func markUse(of file: OpenFile) {
    var now = timespec()
    clock_gettime(CLOCK_REALTIME, &now)
    futimens(file.descriptor, [now, now])
  }

  func append(_ bytes: Data) async throws {
    try share.grow(by: bytes.count)
    try await WorkerExecutor.disk.perform { try self.write { _ in bytes } }
  }

  /// The lane may be measuring a large folder, which the load does not wait for past its limits.
  func commit() async throws {
    let done = Promise<Void>()
    folder.ledgerLane.run { [self] in
      done.settle(Result { if isWanted.load(ordering: .relaxed) { try adopt() } })
    }
    defer { isWanted.store(false, ordering: .relaxed) }
    try await wait.value(of: done)
  }

  private func adopt() throws {
    try write { EntryFormat.end(checksum: $0) }
    try progress.withLock { progress in
      guard let whole = progress, folder.changeStamp(of: resource) == changeStamp else { return }
      Self.markUse(of: whole.file)
      try folder.adopt(draftAt: whole.path, size: whole.size, as: name)
      progress = nil
      // The change may have come between the check and the rename.
      if folder.changeStamp(of: resource) != changeStamp { unlink(folder.path(of: name)) }
    }
    share.release()
  }

  private func write(_ makeBytes: (_ checksum: UInt32) -> Data) throws {
    func put(_ bytes: Data, _ progress: inout Progress?) throws {
      guard var next = progress else { return }
      try next.file.write(bytes, at: Int64(next.size))
      next.size += bytes.count
      next.checksum = EntryFormat.checksum(next.checksum, adding: bytes)
      progress = next
    }
    try progress.withLock { progress in
      if progress == nil {
        try Self.checkChecksum()
        let draft = try folder.makeDraft()
        progress = Progress(file: draft.file, path: draft.path)
        try put(try EntryFormat.start(of: head, named: name), &progress)
      }
      try put(makeBytes(progress?.checksum ?? 0), &progress)
    }
  }
}
