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
    let code = faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno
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
    if code == ENOENT || (code == 0 && status.isRegularFile) { return }
    let reason = code != 0 ? code : status.st_mode & S_IFMT == S_IFDIR ? EISDIR : EPERM
    throw SystemFailure("replace \(destination.printable) with a regular file", code: reason)
  }

  /// Makes a rename or an unlink durable. Some file systems cannot, and nothing better can be done there.
  func syncFolder() { try? OpenFile(folder, flags: O_RDONLY | O_DIRECTORY).sync() }
}
