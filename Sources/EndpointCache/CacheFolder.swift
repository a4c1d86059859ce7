import EndpointCore
import Foundation

/// The files of a cache on disk, which several processes may share. Every call blocks.
///
/// 1. An entry is written as a draft and then renamed, so it is there whole or not at all.
/// 2. The file `size` has what the entries take, or more. Whoever adds one locks that file, and first adds to it.
/// 3. When that would pass the cap, the folder is measured, and the entries that were used longest ago go.
/// 4. A draft is locked by its writer. One that is not was left by a process that died, and goes then too.
/// 5. Whoever ends a resource's entries first writes a new stamp for it in `changes`. An answer that was asked for
///    under another stamp is not stored.
final class CacheFolder: Sendable {
  private struct LedgerState {
    /// Whether this process has measured the folder.
    var isMeasured: Bool = false
    /// Whether the last try for the lock failed, so that waiting for it is likely to be in vain.
    var wasLocked: Bool = false
  }

  private static let blockBytes: Int = 4096

  /// Other versions of the format get other folders, and nothing else of the user's is ever touched.
  let path: String
  private let room: WritingRoom
  /// Runs all that needs the lock on `size`, so that at most one thread waits for it.
  let ledgerLane: WorkerExecutor = WorkerExecutor(name: "ledger", width: 1, replacesBlockedThreads: false)
  private let ledgerState: Locked<LedgerState> = Locked(LedgerState())
  private let provenOwner: Locked<uid_t?> = Locked(nil)

  init(path: String, room: WritingRoom) {
    self.path = URL(fileURLWithPath: path).appendingPathComponent("endpoint-cache-1").path(
      percentEncoded: false)
    self.room = room
  }

  static func name(of key: CacheKey) -> String {
    prefix(of: key.resource) + digest(of: key.resource + "\n" + key.asker, digits: 40)
  }

  func path(of name: String) -> String { "\(path)/\(name.prefix(2))/\(name)" }

  /// Makes the folder if need be. One that another user could write to is refused, as its entries would be believed.
  func prepare() throws {
    try? FileManager.default.createDirectory(
      atPath: path, withIntermediateDirectories: true, attributes: [.posixPermissions: 0o700])
    if mkdir(path, 0o700) != 0 && errno != EEXIST { throw SystemFailure("create \(path.printable)") }
    let folder = try OpenFile(path, flags: O_RDONLY | O_DIRECTORY | O_NOFOLLOW)
    let status = try folder.status()
    guard try status.st_uid == owner || OpenFile.isOurOwner(status.st_uid, probingAt: makeDraftPath()) else {
      throw SystemFailure("use \(path.printable), which is another user's", code: EPERM)
    }
    if status.st_mode & 0o077 != 0 { try folder.check(fchmod(folder.descriptor, 0o700), "protect") }
    provenOwner.withLock { $0 = status.st_uid }
  }

  /// The owner that our files show in the folder. Nil until it has been prepared.
  var owner: uid_t? { provenOwner.withLock { $0 } }

  private func makeDraftPath() -> String {
    "\(path)/draft-" + String(UInt64.random(in: .min ... .max), radix: 16)
  }

  func makeDraft() throws -> (file: OpenFile, path: String) {
    try prepare()
    let draftPath = makeDraftPath()
    let file = try OpenFile(draftPath, flags: O_WRONLY | O_CREAT | O_EXCL)
    flock(file.descriptor, LOCK_EX | LOCK_NB)
    return (file, draftPath)
  }

  func adopt(draftAt draftPath: String, size: Int, as name: String) throws {
    let cost = Self.cost(of: size)
    let target = path(of: name)
    guard cost <= room.maxBytes else { throw WritingRoom.Full() }
    try withLedger { ledger, isMeasured in
      var used = isMeasured ? Self.read(ledger) : nil
      if let known = used, cost - Self.cost(ofFile: target) > room.maxBytes - known { used = nil }
      let before = used ?? shrink(toFit: cost, replacing: target, wasThoughtFull: isMeasured)
      isMeasured = true
      let after = max(0, before - Self.cost(ofFile: target)) + cost
      try Self.write(max(before, after), to: ledger)
      mkdir("\(path)/\(name.prefix(2))", 0o700)
      guard rename(draftPath, target) == 0 else { throw SystemFailure("rename a draft in \(path.printable)") }
      if after < before { try Self.write(after, to: ledger) }
    }
  }

  func changeStamp(of resource: String) -> UInt64 {
    let bytes = try? OpenFile(path + "/changes", flags: O_RDONLY | O_NOFOLLOW).read(
      8, at: Self.stampOffset(of: resource))
    return bytes?.reduce(0) { $0 << 8 | UInt64($1) } ?? 0
  }

  func removeEntries(of resource: String) {
    guard (try? prepare()) != nil else { return }
    try? OpenFile(path + "/changes", flags: O_WRONLY | O_CREAT | O_NOFOLLOW)
      .write((0..<8).map { _ in UInt8.random(in: 1...255) }, at: Self.stampOffset(of: resource))
    let prefix = Self.prefix(of: resource)
    for name in Self.names(in: "\(path)/\(prefix.prefix(2))") where name.hasPrefix(prefix) {
      unlink(path(of: name))
    }
  }

  func removeAll() throws {
    try prepare()
    try withLedger(tries: 1000) { ledger, _ in
      for entry in listEntries() where unlink(entry.path) != 0 && errno != ENOENT {
        throw SystemFailure("empty \(path.printable)")
      }
      try Self.write(0, to: ledger)
    }
  }

  /// A process that is stopped while it has the lock must not stop the others. `tries` are a millisecond apart.
  private func withLedger(tries: Int? = nil, _ work: (OpenFile, _ isMeasured: inout Bool) throws -> Void)
    throws
  {
    try ledgerState.withLock { state in
      let ledger = try OpenFile(path + "/size", flags: O_RDWR | O_CREAT | O_NOFOLLOW)
      var triesLeft = tries ?? (state.wasLocked ? 1 : 50)
      state.wasLocked = true
      while flock(ledger.descriptor, LOCK_EX | LOCK_NB) != 0 {
        triesLeft -= 1
        guard errno == EWOULDBLOCK, triesLeft > 0 else { throw SystemFailure("lock \(ledger.name)") }
        usleep(1000)
      }
      state.wasLocked = false
      // A child that is being started shares the lock until it has closed its descriptors.
      defer { flock(ledger.descriptor, LOCK_UN) }
      try work(ledger, &state.isMeasured)
    }
  }

  /// Returns what the entries take afterwards. One that was thought full gets room for more than this entry, even if
  /// it is not quite, or each write would measure it again.
  private func shrink(toFit cost: Int, replacing target: String, wasThoughtFull: Bool) -> Int {
    for name in Self.names(in: path) where name.hasPrefix("draft-") {
      // A writer locks its draft before the first byte, so an empty one that is new may be about to be locked.
      // NFS locks only a file that is open for writing.
      if let draft = try? OpenFile("\(path)/\(name)", flags: O_RDWR | O_NOFOLLOW),
        let status = try? draft.status(),
        status.st_size > 0 || !FileStamp(status).isRecent, flock(draft.descriptor, LOCK_EX | LOCK_NB) == 0
      {
        unlink("\(path)/\(name)")
      }
    }
    let others = listEntries().filter { $0.path != target }
    var used = others.reduce(0) { $0 + $1.cost }
    let limit = wasThoughtFull || cost > room.maxBytes - used ? min(room.lowMark, room.maxBytes - cost) : used
    for entry in others.sorted(by: { $0.lastUse < $1.lastUse }) where used > limit {
      if unlink(entry.path) == 0 || errno == ENOENT { used -= entry.cost }
    }
    return used + Self.cost(ofFile: target)
  }

  private func listEntries() -> [(path: String, cost: Int, lastUse: Double)] {
    Self.names(in: path).filter { $0.utf8.count == 2 }.flatMap { shard in
      Self.names(in: "\(path)/\(shard)").compactMap { name in
        var status = stat()
        let file = "\(path)/\(shard)/\(name)"
        guard lstat(file, &status) == 0, status.isRegularFile else { return nil }
        return (
          file, Self.cost(of: Int(status.st_size)),
          Double(status.st_mtim.tv_sec) + Double(status.st_mtim.tv_nsec) / 1e9
        )
      }
    }
  }

  /// Resources share 4,096 stamps, which at worst keeps an answer from being stored.
  private static func stampOffset(of resource: String) -> Int64 {
    8 * (Int64(prefix(of: resource).prefix(3), radix: 16) ?? 0)
  }

  private static func prefix(of resource: String) -> String { digest(of: resource, digits: 24) + "-" }

  private static func digest(of text: String, digits: Int) -> String {
    text.withBytes(SHA256.hex).withBytes { String(bytes: $0.prefix(digits)) }
  }

  private static func names(in folder: String) -> [String] {
    (try? FileManager.default.contentsOfDirectory(atPath: folder)) ?? []
  }

  /// A file takes whole blocks.
  private static func cost(of size: Int) -> Int {
    (min(size, 1 << 48) + blockBytes - 1) / blockBytes * blockBytes
  }

  private static func cost(ofFile path: String) -> Int {
    var status = stat()
    return lstat(path, &status) == 0 ? cost(of: Int(status.st_size)) : 0
  }

  private static func read(_ ledger: OpenFile) -> Int? {
    guard let bytes = try? ledger.read(20, at: 0), bytes.count == 20, bytes.last == UInt8(ascii: "\n") else {
      return nil
    }
    return bytes.dropLast().decimalValue.map { Int(clamping: $0) }
  }

  private static func write(_ size: Int, to ledger: OpenFile) throws {
    let digits = String(size)
    try ledger.write(Array((String(repeating: "0", count: 19 - digits.count) + digits + "\n").utf8), at: 0)
  }
}
