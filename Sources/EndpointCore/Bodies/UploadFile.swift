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
  private static let chunksPerKeepAlive: Int = 16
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

  /// The last bytes wait until the file is known not to have been rewritten, so that no server accepts a mixture.
  func produce(_ emit: (Data) async throws -> Void) async throws {
    let (file, stamp) = try await WorkerExecutor.disk.perform(open)
    guard range.count > OpenFile.chunkSize else { return try await file.produce(range, emit) }
    let head = range.lowerBound..<(range.upperBound - Int64(OpenFile.chunkSize))
    var digest: UInt64 = 0
    try await file.produce(head) { chunk in
      digest = Self.digest(of: chunk, after: digest)
      try await emit(chunk)
    }
    try await file.produce(head.upperBound..<range.upperBound) { lastChunk in
      var tail = lastChunk
      // A new stamp may come of mere appending, so then the bytes themselves are compared.
      if try await WorkerExecutor.disk.perform({ FileStamp(try file.status()) }) != stamp {
        try await confirm(head, of: file, has: digest) {
          if tail.count > 1 { try await emit(Data([tail.removeFirst()])) }
        }
      }
      try await emit(tail)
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

  /// A large file takes long to read again. `keepAlive` sends a byte now and then, so that no idle limit runs out.
  private func confirm(
    _ part: Range<Int64>, of file: OpenFile, has digest: UInt64, keepAlive: () async throws -> Void
  ) async throws {
    var present: UInt64 = 0
    var chunkCount = 0
    try await file.produce(part) { chunk in
      present = Self.digest(of: chunk, after: present)
      if chunkCount.isMultiple(of: Self.chunksPerKeepAlive) { try await keepAlive() }
      chunkCount += 1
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
