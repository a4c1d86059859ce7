import Foundation

/// A failed system call.
package struct SystemFailure: Error, CustomStringConvertible {
  package let action: String
  package let code: Int32

  package init(_ action: String, code: Int32 = errno) {
    self.action = action
    self.code = code
  }

  package var isShortage: Bool { code == EMFILE || code == ENFILE || code == ENOMEM }
  package var description: String { "cannot \(action): \(String(cString: strerror(code)))" }
}

/// A file descriptor that children do not inherit and that closes on release. Every call may block.
package final class OpenFile: Sendable {
  package let descriptor: Int32
  private let givenName: String

  package init(owning descriptor: Int32, name: String) {
    self.descriptor = descriptor
    givenName = name
  }

  package convenience init(_ path: String, flags: Int32 = O_RDONLY, mode: UInt32 = 0o600)
    throws(SystemFailure)
  {
    guard !path.utf8.contains(0) else { throw SystemFailure("open \(path.printablePath)", code: EINVAL) }
    // O_NONBLOCK keeps a FIFO at the path from hanging the open; regular files ignore it.
    let descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK, mode)
    let code = errno
    guard descriptor >= 0 else { throw SystemFailure("open \(path.printablePath)", code: code) }
    self.init(owning: descriptor, name: path)
  }

  deinit { close(descriptor) }

  /// The name to use in errors.
  package var name: String { givenName.printable }

  /// A path that opens this file again, where /proc is mounted.
  package var procPath: String { "/proc/self/fd/\(descriptor)" }

  package func status() throws(SystemFailure) -> stat {
    var status = stat()
    try check(fstat(descriptor, &status), "inspect")
    return status
  }

  /// Returns fewer than `count` bytes only at the end of the file.
  package func read(_ count: Int, at offset: Int64) throws(SystemFailure) -> Data {
    var data = Data(count: count)
    var filled = 0
    while filled < count {
      let got = data.withUnsafeMutableBytes {
        pread(descriptor, $0.baseAddress?.advanced(by: filled), count - filled, off_t(offset) + off_t(filled))
      }
      if got == 0 { break }
      if got < 0 && errno == EINTR { continue }
      try check(got, "read")
      filled += got
    }
    data.count = filled
    return data
  }

  package func readAll(limit: Int) throws(SystemFailure) -> Data {
    let size = try status().st_size
    guard size <= limit else {
      throw SystemFailure("read \(name), which is over \(limit) bytes", code: EFBIG)
    }
    return try read(Int(size), at: 0)
  }

  /// The contents, without reading them into memory.
  package func mapped() throws(SystemFailure) -> Data {
    let size = Int(try status().st_size)
    guard size > 0 else { return Data() }
    guard let address = mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0),
      Int(bitPattern: address) != -1
    else { throw SystemFailure("map \(name)") }
    return Data(bytesNoCopy: address, count: size, deallocator: .unmap)
  }

  package func write(_ data: some ContiguousBytes & Collection, at offset: Int64) throws(SystemFailure) {
    var done = 0
    while done < data.count {
      let put = data.withUnsafeBytes {
        pwrite(descriptor, $0.baseAddress?.advanced(by: done), $0.count - done, off_t(offset) + off_t(done))
      }
      if put < 0 && errno == EINTR { continue }
      try check(put, "write")
      done += put
    }
  }

  package func truncate(to length: Int64) throws(SystemFailure) {
    try check(ftruncate(descriptor, off_t(length)), "truncate")
  }

  package func sync() throws(SystemFailure) { try check(fsync(descriptor), "sync") }

  package func check(_ result: some SignedInteger, _ verb: String) throws(SystemFailure) {
    let code = errno
    if result < 0 { throw SystemFailure("\(verb) \(name)", code: code) }
  }
}

/// What `stat` says of a file's identity and contents, to notice a change.
package struct FileStamp: Hashable, Sendable {
  private let device: UInt64
  private let inode: UInt64
  private let size: Int64
  private let changed: Double

  package init(_ status: stat) {
    device = UInt64(status.st_dev)
    inode = UInt64(status.st_ino)
    size = Int64(status.st_size)
    changed = Double(status.st_ctim.tv_sec) + Double(status.st_ctim.tv_nsec) / 1e9
  }

  /// Follows symbolic links. Nil if there is no such file.
  package init?(path: String) {
    var status = stat()
    guard stat(path, &status) == 0 else { return nil }
    self.init(status)
  }

  /// File times are coarse, so a file this young may change again and keep its stamp.
  package var isRecent: Bool { abs(Date().timeIntervalSince1970 - changed) < 2 }
}

extension stat {
  /// Not for other modules: with the OpenAPI trait on, they cannot see an extension of this C type.
  package var isRegularFile: Bool { st_mode & S_IFMT == S_IFREG }
}
