import Foundation

extension OpenFile {
  package static let chunkSize: Int = 256 << 10

  /// Reads a range on the disk executor, and passes it on in chunks.
  package func produce(_ range: Range<Int64>, _ emit: (Data) async throws -> Void) async throws {
    for offset in stride(from: range.lowerBound, to: range.upperBound, by: Self.chunkSize) {
      let wanted = Int(min(Int64(Self.chunkSize), range.upperBound - offset))
      let chunk = try await WorkerExecutor.disk.perform { try self.read(wanted, at: offset) }
      guard chunk.count == wanted else {
        throw TransportError(kind: .file, message: "\(name) shrank while it was being read")
      }
      try await emit(chunk)
    }
  }

  /// It blocks.
  func hasSameBytes(as other: OpenFile) throws -> Bool {
    let size = Int64(try status().st_size)
    return try size == other.status().st_size
      && stride(from: 0, to: size, by: Self.chunkSize).allSatisfy {
        try read(Self.chunkSize, at: $0) == other.read(Self.chunkSize, at: $0)
      }
  }
}
