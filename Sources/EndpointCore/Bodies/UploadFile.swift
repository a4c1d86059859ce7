internal import CLinux
import Foundation

/// A range of a file to send. It is measured when the load starts, and open only while it is being read.
struct UploadFile: Sendable {
  enum Contents {
    case file(UploadFile)
    /// The kernel's own files do not know their size, so they are read at once.
    case bytes(Data)
  }

  private static let maxUnsizedBytes: Int = 16 << 20
  let range: Range<Int64>
  private let path: String
  private let inode: UInt64

  /// It blocks.
  static func measure(_ path: String, range: Range<Int64>?) throws -> Contents {
    let file = try OpenFile(path)
    let status = try file.status()
    guard status.isRegularFile else { throw failure("\(file.name) is not a regular file") }
    // Such files claim no bytes, or one page.
    let bytes =
      status.st_blocks == 0 && status.st_size % 4096 == 0 && status.st_size <= 64 << 10
      ? try readUnsized(file) : nil
    let size = Int64(bytes?.count ?? Int(status.st_size))
    let wanted = range ?? 0..<size
    guard wanted.lowerBound >= 0 && wanted.upperBound <= size else {
      throw failure("the range \(wanted) is outside \(file.name), which has \(size) bytes")
    }
    if let bytes { return .bytes(Data(bytes[Int(wanted.lowerBound)..<Int(wanted.upperBound)])) }
    return .file(UploadFile(range: wanted, path: path, inode: UInt64(status.st_ino)))
  }

  private static func readUnsized(_ file: OpenFile) throws -> Data {
    var bytes = Data()
    while bytes.count <= maxUnsizedBytes {
      let block = try file.read(16 << 10, at: Int64(bytes.count))
      if block.isEmpty { return bytes }
      bytes += block
    }
    throw failure("\(file.name) does not state its size, and has over \(maxUnsizedBytes) bytes")
  }

  /// The last chunk waits until the file is known not to have been rewritten, so that no server accepts a mixture.
  func produce(_ emit: (Data) async throws -> Void) async throws {
    let (file, stamp) = try await WorkerExecutor.disk.perform(open)
    var digest: UInt64 = 0
    var remaining = range.upperBound - range.lowerBound
    try await file.produce(range) { chunk in
      digest = Self.digest(of: chunk, after: digest)
      remaining -= Int64(chunk.count)
      if remaining == 0 && chunk.count < range.count {
        try await WorkerExecutor.disk.perform { [digest] in try confirm(file, stamp: stamp, digest: digest) }
      }
      try await emit(chunk)
    }
  }

  @Sendable private func open() throws -> (OpenFile, FileStamp?) {
    let file = try OpenFile(path)
    let status = try file.status()
    guard UInt64(status.st_ino) == inode else {
      throw Self.failure("\(file.name) was replaced while the upload was waiting")
    }
    let stamp = FileStamp(status)
    return (file, stamp.isRecent ? nil : stamp)
  }

  /// A new stamp may come of mere appending, so then the bytes themselves are compared.
  private func confirm(_ file: OpenFile, stamp: FileStamp?, digest: UInt64) throws {
    guard FileStamp(try file.status()) != stamp else { return }
    var present: UInt64 = 0
    for offset in stride(from: range.lowerBound, to: range.upperBound, by: OpenFile.chunkSize) {
      present = Self.digest(
        of: try file.read(Int(min(Int64(OpenFile.chunkSize), range.upperBound - offset)), at: offset),
        after: present)
    }
    guard present == digest else { throw Self.failure("\(file.name) was rewritten while it was being sent") }
  }

  private static func digest(of chunk: Data, after earlier: UInt64) -> UInt64 {
    chunk.withUnsafeBytes { ep_digest(earlier, $0.baseAddress, $0.count) }
  }

  private static func failure(_ message: String) -> TransportError {
    TransportError(kind: .file, message: message)
  }
}
