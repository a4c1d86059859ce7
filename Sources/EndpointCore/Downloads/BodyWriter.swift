internal import CLinux
import Foundation

/// Copies a streamed body into a file: hashing, pacing and reporting on the way.
struct BodyWriter {
  struct Limits {
    let maxBytes: Int?
    let pace: BytePace?
  }

  /// Starting write-back this often keeps the disk busy beside the network, and the last sync short.
  private static let writeBackStep: Int64 = 8 << 20
  private let file: OpenFile
  private let total: Int64?
  private let limits: Limits
  private let progress: ProgressHandler?
  private var check: (any DownloadCheck)?
  private var offset: Int64
  /// What followed the overlap in its last chunk.
  private var leftover: [UInt8] = []

  init(
    file: OpenFile, offset: Int64, total: Int64?, check: (any DownloadCheck)?, limits: Limits,
    progress: ProgressHandler?
  ) throws {
    self.file = file
    self.offset = offset
    self.total = total
    self.check = check
    self.limits = limits
    self.progress = progress
    try enforceSize(total ?? offset)
    // Bytes past the record's claim may not have reached the disk.
    try file.truncate(to: offset)
  }

  mutating func matches(overlap: Int64, from reader: BodyReader) async throws -> Bool {
    var expected = try file.read(Int(overlap), at: offset - overlap)
    while !expected.isEmpty {
      guard let chunk = try await reader.next() else { return false }
      let count = min(chunk.count, expected.count)
      guard chunk.prefix(count) == expected.prefix(count) else { return false }
      (expected, leftover) = (expected.dropFirst(count), Array(chunk.dropFirst(count)))
    }
    return true
  }

  mutating func copy(from reader: BodyReader, journal: ResumeJournal?) async throws {
    var meter = ProgressMeter(from: offset, total: total, handler: progress)
    var writtenBack = offset
    var chunk = leftover
    repeat {
      try enforceSize(offset + Int64(chunk.count))
      let step = limits.pace?.step ?? chunk.count + 1
      for start in stride(from: chunk.startIndex, to: chunk.endIndex, by: step) {
        let piece = chunk[start...].prefix(step)
        if let pace = limits.pace, !reader.hasFailed { try await pace.admit(piece.count) }
        check?.update(with: piece)
        try file.write(piece, at: offset)
        offset += Int64(piece.count)
        journal?.noteWritten([0..<offset])
        meter.report(offset)
      }
      if offset - writtenBack >= Self.writeBackStep {
        sync_file_range(
          file.descriptor, off_t(writtenBack), off_t(offset - writtenBack), EP_SYNC_FILE_RANGE_WRITE)
        writtenBack = offset
        // On a slow disk the pipe is never empty, and other downloads would never get this thread.
        await Task.yield()
      }
    } while try await reader.refill(&chunk)
    if let total, offset < total {
      throw TransportError(kind: .interrupted, message: "the body ended after \(offset) of \(total) bytes")
    }
    meter.report(offset, isFinal: true)
  }

  mutating func verify(wasDecoded: Bool) throws(TransportError) {
    do {
      try check?.finish()
    } catch {
      throw TransportError(
        kind: .checksum,
        message: "the download failed its verification: " + "\(error)".printable(limit: 400)
          + (wasDecoded
            ? ". The server marked it as compressed, so it was decompressed: set decompresses: false if the checksum is of the compressed file."
            : ""),
        causedBy: error)
    }
  }

  private func enforceSize(_ size: Int64) throws(TransportError) {
    if let limit = limits.maxBytes, size > limit { throw .bodyTooLarge(limit: limit) }
    if let total, size > total {
      throw TransportError(
        kind: .tooLarge, message: "the body has more than the \(total) bytes that its headers announce")
    }
  }
}

extension DownloadCheck {
  mutating func update(with data: some ContiguousBytes) { data.withUnsafeBytes { update(with: $0) } }

  mutating func update(withFirst count: Int64, bytesOf file: OpenFile) throws {
    for offset in stride(from: 0, to: count, by: 1 << 20) {
      if Task.isCancelled { throw TransportError.cancelled }
      update(with: try file.read(Int(min(1 << 20, count - offset)), at: offset))
    }
  }
}
