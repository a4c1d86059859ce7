internal import CLinux
import Foundation

/// The names that a download uses beside its destination.
package struct DownloadPaths: Sendable {
  package let destination: String
  /// Ends in a slash.
  package let folder: String
  private let stem: String

  package init(destination: String) {
    self.destination = destination
    let name = Array(destination.utf8.reversed().prefix { $0 != "/" }.reversed())
    folder = String(bytes: destination.utf8.dropLast(name.count))
    // The fingerprint keeps long names apart once they are cut to fit in 255 bytes.
    var kept = min(name.count, 100)
    while kept < name.count, kept > 0, name[kept] & 0xC0 == 0x80 { kept -= 1 }
    stem = "\(folder).\(String(bytes: name[..<kept])).\(fingerprint(name))"
  }

  package var partial: String { stem + ".part" }
  package var record: String { stem + ".resume" }

  func makeUniqueName() -> String { "\(stem).\(String(UInt64.random(in: 0...UInt64.max), radix: 16)).tmp" }

  /// Fails now where creating the file would fail once the response has come. A missing folder is made then.
  func checkFolder() throws(SystemFailure) {
    var nearest = folder.utf8[...]
    while nearest.count > 1 && access(String(bytes: nearest), F_OK) != 0 && errno == ENOENT {
      nearest = nearest[...(nearest.dropLast().lastIndex { $0 == "/" } ?? nearest.startIndex)]
    }
    let code = faccessat(AT_FDCWD, String(bytes: nearest), W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno
    if code == EACCES || code == EROFS {
      throw SystemFailure("create a file in \(folder.printable)", code: code)
    }
  }

  func makeFolders() throws(SystemFailure) {
    let bytes = Array(folder.utf8)
    for end in bytes.indices.dropFirst() where bytes[end] == "/" {
      let path = String(bytes: bytes[..<end])
      guard access(path, F_OK) != 0, mkdir(path, 0o777) != 0 else { continue }
      let code = errno
      if code != EEXIST { throw SystemFailure("create the folder \(path.printable)", code: code) }
    }
  }

  /// Fails now where the rename would fail after the whole transfer.
  func checkDestination() throws(SystemFailure) {
    var status = stat()
    let code = stat(destination, &status) == 0 ? 0 : errno
    if code == ENOENT { return }
    if code == 0 && status.isRegularFile { return try checkReplaceable() }
    let reason = code != 0 ? code : status.st_mode & S_IFMT == S_IFDIR ? EISDIR : EPERM
    throw SystemFailure("replace \(destination.printable) with a regular file", code: reason)
  }

  private func checkReplaceable() throws(SystemFailure) {
    var supported: UInt64 = 0
    let attributes = ep_file_attributes(destination, &supported)
    if supported & EP_ATTRIBUTE_MOUNT_ROOT == 0 ? isListedAsMount : attributes & EP_ATTRIBUTE_MOUNT_ROOT != 0
    {
      throw SystemFailure(
        "replace \(destination.printable), which is a mount point (mount its folder instead)", code: EBUSY)
    }
    if attributes & EP_ATTRIBUTE_IMMUTABLE_OR_APPEND != 0 {
      throw SystemFailure("replace \(destination.printable), which is immutable or append-only", code: EPERM)
    }
  }

  /// For a kernel before 5.8, which does not tell through `statx`.
  package var isListedAsMount: Bool {
    guard let resolved = realpath(folder, nil) else { return false }
    defer { free(resolved) }
    let path = Array((String(cString: resolved) + "/").utf8) + destination.utf8.dropFirst(folder.utf8.count)
    let escaped = path.drop { $0 == "/" }.flatMap {
      " \t\n\\".utf8.contains($0) ? Array(String(format: "\\%03o", $0).utf8) : [$0]
    }
    let table = (try? OpenFile("/proc/self/mountinfo").read(1 << 20, at: 0)) ?? Data()
    return table.split { $0 == "\n" }.contains {
      $0.split { $0 == " " }.dropFirst(4).first?.dropFirst().elementsEqual(escaped) == true
    }
  }

  /// Makes a rename or an unlink durable. Some file systems cannot, and nothing better can be done there.
  func syncFolder() { try? OpenFile(folder, flags: O_RDONLY | O_DIRECTORY).sync() }
}
