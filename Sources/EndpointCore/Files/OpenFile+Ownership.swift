internal import CLinux
import Glibc

extension OpenFile {
  /// Opens a file at a name that others can predict. Nil if it is missing, a link, or someone else's.
  static func own(_ path: String, creating: Bool) throws(SystemFailure) -> OpenFile? {
    // One that we create is ours, even where the file system shows another owner.
    if creating, let created = try ifPossible(path, flags: O_RDWR | O_CREAT | O_EXCL) { return created }
    guard let file = try ifPossible(path, flags: O_RDWR | O_NOFOLLOW) else { return nil }
    let status = try file.status()
    guard status.isRegularFile, status.st_nlink == 1 else { return nil }
    return try isOurOwner(status.st_uid, probingAt: "\(path).\(UInt64.random(in: .min ... .max))")
      ? file : nil
  }

  /// Whether our own files show this owner there. NFS and EFS may show another than this process's user.
  ///
  /// Only a file that we have just made proves that, so one is made at `path` and removed.
  package static func isOurOwner(_ owner: UInt32, probingAt path: @autoclosure () -> String)
    throws(SystemFailure) -> Bool
  {
    if owner == geteuid() { return true }
    let path = path()
    guard let shown = try ifPossible(path, flags: O_WRONLY | O_CREAT | O_EXCL)?.status().st_uid else {
      return false
    }
    unlink(path)
    return shown == owner
  }

  /// Nil if the file cannot be opened. Only a shortage throws, as it must not pass for a missing file.
  static func ifPossible(_ path: String, flags: Int32 = O_RDONLY) throws(SystemFailure) -> OpenFile? {
    do {
      return try OpenFile(path, flags: flags)
    } catch {
      guard !error.isShortage else { throw error }
      return nil
    }
  }

  /// Gives the file another's owner and group, or else only the group. Returns whether it then has that group.
  ///
  /// No call is made that must fail, as a service's filter of system calls may kill the process for it.
  func takeOwners(of other: stat) -> Bool {
    if ep_may_change_owners() != 0 && fchown(descriptor, other.st_uid, other.st_gid) == 0 { return true }
    if (try? status())?.st_gid == other.st_gid { return true }
    return (getegid() == other.st_gid || group_member(other.st_gid) != 0)
      && fchown(descriptor, uid_t.max, other.st_gid) == 0
  }

  /// Whether the path still leads to this very file.
  func isAt(_ path: String) -> Bool {
    var named = stat()
    guard lstat(path, &named) == 0, let held = try? status() else { return false }
    return named.st_ino == held.st_ino && named.st_dev == held.st_dev
  }
}
