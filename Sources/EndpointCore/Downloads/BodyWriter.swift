import Foundation

/// Copies a streamed body into a file: hashing, pacing and reporting on the way.
struct BodyWriter {
  struct Limits {
    let maxBytes: Int?
    let pace: BytePace?
  }

  private let file: OpenFile
  private let total: Int64?
  private let limits: Limits
  private let progress: ProgressHandler?
  private var check: (any DownloadCheck)?
  private var offset: Int64
  private let kept: [Range<Int64>]
  /// What followed the overlap in its last chunk.
  private var leftover: [UInt8] = []

  init(
    file: OpenFile, record: ResumeRecord?, total: Int64?, check: (any DownloadCheck)?, limits: Limits,
    progress: ProgressHandler?
  ) throws {
    self.file = file
    offset = record?.bytes ?? 0
    kept = record?.claimed ?? []
    self.total = total
    self.check = check
    self.limits = limits
    self.progress = progress
    try enforceSize(total ?? offset)
    // Bytes past the record's claim may not have reached the disk.
    if try file.status().st_size != record?.extent ?? 0 { try file.truncate(to: record?.extent ?? 0) }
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
    var writeBack = WriteBack(of: file, from: offset)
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
      writeBack.advance(to: offset)
    } while try await reader.refill(&chunk)
    if let total, offset < total {
      throw TransportError.bodyEnded(after: offset, of: total)
    }
    meter.report(offset, isFinal: true)
  }

  /// The same over several connections, or around what is already in the file. Returns how many bytes were new.
  mutating func copy(
    from reader: BodyReader, and source: RangeSource, by options: DownloadOptions, setupTime: Nanoseconds,
    budget: DescriptorBudget, journal: ResumeJournal?
  ) async throws -> Int64 {
    var table = RangeTable(
      length: source.length, written: kept, connections: options.connections, smallest: options.smallestRange,
      hasRateCap: limits.pace != nil, at: .now)
    table.setupTime = setupTime
    try await RangeCopier(
      into: file, from: source, table: table, connections: options.connections, pace: limits.pace,
      journal: journal, progress: progress
    ).run(first: reader, at: offset, after: leftover, budget: budget)
    let (rest, file) = (offset..<source.length, file)
    try check?.update(with: rest, of: file)
    return source.length - table.writtenCount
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
    if let total, size > total { throw .moreThanAnnounced(total) }
  }
}

extension DownloadCheck {
  mutating func update(with data: some ContiguousBytes) { data.withUnsafeBytes { update(with: $0) } }

  mutating func update(with range: Range<Int64>, of file: OpenFile) throws {
    for offset in stride(from: range.lowerBound, to: range.upperBound, by: 1 << 20) {
      if Task.isCancelled { throw TransportError.cancelled }
      update(with: try file.read(Int(min(1 << 20, range.upperBound - offset)), at: offset))
    }
  }
}

extension TransportError {
  static func bodyEnded(after count: Int64, of total: Int64) -> TransportError {
    TransportError(kind: .interrupted, message: "the body ended after \(count) of \(total) bytes")
  }

  static func moreThanAnnounced(_ total: Int64) -> TransportError {
    TransportError(
      kind: .tooLarge, message: "the body has more than the \(total) bytes that its headers announce")
  }
}
