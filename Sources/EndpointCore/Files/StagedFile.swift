internal import CLinux
import Foundation

/// A private file beside a destination, which either replaces it whole or goes away.
package final class StagedFile: Sendable {
  private enum Place {
    /// The destination's one well-known partial file, held by an `flock`. Only this can be resumed.
    case shared
    /// A second writer's file, with no name, so that a killed process leaves nothing.
    case unnamed
    case unique(path: String)
  }

  let paths: DownloadPaths
  /// The download that wrote it.
  let owner: FileDownload?
  private let place: Place
  private let knownModeOfNewFile: mode_t?
  private let lease: FileLeaseSlot = FileLeaseSlot()
  private let unsettledFile: Locked<OpenFile?>

  package init(_ paths: DownloadPaths, owner: FileDownload? = nil, lease: DescriptorLease? = nil)
    throws(SystemFailure)
  {
    self.paths = paths
    self.owner = owner
    self.lease.put(lease)
    let file: OpenFile
    if let first = Self.createFirst(paths) {
      (file, place, knownModeOfNewFile) = (first.file, .shared, first.mode)
    } else {
      try paths.makeFolders()
      (file, place) = try Self.open(paths)
      knownModeOfNewFile = nil
    }
    unsettledFile = Locked(file)
  }

  /// The partial file that an earlier attempt left, if there is one and nobody holds it.
  init?(resuming paths: DownloadPaths, owner: FileDownload, lease: DescriptorLease) throws(SystemFailure) {
    guard let file = try Self.lockShared(paths, creating: false) else { return nil }
    self.paths = paths
    self.owner = owner
    self.lease.put(lease)
    place = .shared
    knownModeOfNewFile = nil
    unsettledFile = Locked(file)
  }

  /// With no old file to be as private as, the partial one can be made with a new file's mode, and so tell it.
  private static func createFirst(_ paths: DownloadPaths) -> (file: OpenFile, mode: mode_t)? {
    guard access(paths.destination, F_OK) != 0,
      let file = try? OpenFile(paths.partial, flags: O_RDWR | O_CREAT | O_EXCL, mode: 0o666),
      let mode = try? file.status().st_mode, flock(file.descriptor, LOCK_EX | LOCK_NB) == 0,
      file.isAt(paths.partial)
    else { return nil }
    fchmod(file.descriptor, 0o600)
    return (file, mode & 0o666)
  }

  private static func open(_ paths: DownloadPaths) throws(SystemFailure) -> (OpenFile, Place) {
    if let shared = try lockShared(paths, creating: true) { return (shared, .shared) }
    if let unnamed = openUnnamed(paths) { return (unnamed, .unnamed) }
    let path = paths.makeUniqueName()
    do {
      return (try OpenFile(path, flags: O_RDWR | O_CREAT | O_EXCL), .unique(path: path))
    } catch {
      throw SystemFailure("create a file in \(paths.folder.printable)", code: error.code)
    }
  }

  /// Nil once it is committed, kept or discarded, so that a response which is remembered holds no descriptor.
  package var file: OpenFile? { unsettledFile.withLock { $0 } }

  deinit { discard() }

  /// Whether it has the well-known name. Anyone may delete that, and another download may then take it.
  var canBeResumed: Bool { if case .shared = place { file?.isAt(paths.partial) == true } else { false } }

  private static func lockShared(_ paths: DownloadPaths, creating: Bool) throws(SystemFailure) -> OpenFile? {
    for _ in 0..<3 {
      guard let file = try OpenFile.own(paths.partial, creating: creating),
        flock(file.descriptor, LOCK_EX | LOCK_NB) == 0
      else { return nil }
      // The last holder may have renamed or removed the file between our open and our lock.
      guard file.isAt(paths.partial) else { continue }
      if try file.status().st_mode & 0o077 != 0 { fchmod(file.descriptor, 0o600) }
      return file
    }
    return nil
  }

  private static func openUnnamed(_ paths: DownloadPaths) -> OpenFile? {
    guard let file = try? OpenFile(paths.folder, flags: O_RDWR | EP_O_TMPFILE) else { return nil }
    return access(file.procPath, F_OK) == 0 ? file : nil
  }

  /// Replaces the destination with these bytes.
  package static func write(_ data: Data, to destination: String) throws(SystemFailure) {
    let paths = DownloadPaths(destination: destination)
    try paths.checkDestination()
    let staged = try StagedFile(paths)
    staged.removeRecord()
    try staged.file?.truncate(to: 0)
    try staged.file?.write(data, at: 0)
    try staged.file?.sync()
    try staged.commit()
  }

  /// Renames the file, which must be synced, over the destination.
  package func commit() throws(SystemFailure) {
    guard let file else {
      throw SystemFailure("replace \(paths.destination.printable) with a file that is gone", code: ENOENT)
    }
    let source = paths.makeUniqueName()
    let committed = givePrivateName(source, to: file) ? file : try copy(file, to: source)
    adoptPermissions(for: committed)
    guard rename(source, paths.destination) == 0 else {
      let code = errno
      unlink(source)
      throw SystemFailure("replace \(paths.destination.printable)", code: code)
    }
    paths.syncFolder()
    keep()
  }

  /// Only under a name that nobody else uses is it certain which file a rename moves. Returns false if ours has no name left.
  private func givePrivateName(_ name: String, to file: OpenFile) -> Bool {
    switch place {
    case .unnamed: return linkat(AT_FDCWD, file.procPath, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0
    case .unique(let path): return rename(path, name) == 0
    case .shared:
      guard canBeResumed else { return false }
      unlink(paths.record)
      guard rename(paths.partial, name) == 0 else { return false }
      if file.isAt(name) { return true }
      // It became another download's in that instant. That one will find its name gone, and copy too.
      unlink(name)
      return false
    }
  }

  private func copy(_ file: OpenFile, to path: String) throws(SystemFailure) -> OpenFile {
    let copy = try OpenFile(path, flags: O_RDWR | O_CREAT | O_EXCL)
    do {
      for offset in stride(from: 0, to: Int64(try file.status().st_size), by: 1 << 20) {
        try copy.write(try file.read(1 << 20, at: offset), at: offset)
      }
      try copy.sync()
      return copy
    } catch {
      unlink(path)
      throw error
    }
  }

  /// Leaves the file as it is and lets another writer have it.
  func keep() {
    // Unlocking is explicit because a child that is being spawned shares the descriptor for a moment.
    if let file = unsettledFile.withLock({ $0.take() }) { flock(file.descriptor, LOCK_UN) }
    lease.put(nil)
  }

  package func discard() {
    guard file != nil else { return }
    switch place {
    case .shared: if canBeResumed { _ = (unlink(paths.record), unlink(paths.partial)) }
    case .unique(let path): unlink(path)
    case .unnamed: break
    }
    keep()
  }

  /// Durably, so that an old record never describes new bytes.
  func removeRecord() {
    if canBeResumed && unlink(paths.record) == 0 { paths.syncFolder() }
  }

  /// The new file is open to nobody whom the old one kept out.
  private func adoptPermissions(for file: OpenFile) {
    var old = stat()
    var link = stat()
    guard stat(paths.destination, &old) == 0, old.isRegularFile, lstat(paths.destination, &link) == 0,
      let new = try? file.status()
    else {
      fchmod(file.descriptor, modeOfNewFile)
      return
    }
    // Anyone may plant a link, so its target can only narrow the mode, and lends no owner.
    let isLink = !link.isRegularFile
    let keepsOwners = isLink || (new.st_uid == old.st_uid && new.st_gid == old.st_gid)
    let hasOldGroup = keepsOwners ? new.st_gid == old.st_gid : file.takeOwners(of: old)
    let mode = old.st_mode & (isLink ? modeOfNewFile : 0o777)
    let groupLimit = hasOldGroup ? 0o070 : (mode & 0o007) << 3
    fchmod(file.descriptor, mode & (0o707 | groupLimit))
  }

  /// What the umask and the folder give a new file. `umask` can only be read by changing it, under other threads' feet.
  private var modeOfNewFile: mode_t {
    if let knownModeOfNewFile { return knownModeOfNewFile }
    let path = paths.makeUniqueName()
    let descriptor = Glibc.open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o666)
    guard descriptor >= 0 else { return 0o600 }
    unlink(path)
    return (try? OpenFile(owning: descriptor, name: path).status()).map { $0.st_mode & 0o666 } ?? 0o600
  }
}
