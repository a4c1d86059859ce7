internal import CLinux
import EndpointCore
import Foundation

/// Inflates one connection's messages in order (RFC 7692 §7.2.2), and stops at the limit.
final class MessageInflater {
  private static let flushMark: [UInt8] = [0, 0, 0xFF, 0xFF]
  /// zlib sets this in `data_type` between two blocks.
  private static let atBlockBoundary: Int32 = 128
  private static let noWrapper: Int32 = -15

  private let zlib: Zlib
  /// zlib keeps its address.
  private let stream: Zlib.Stream
  private var hasEndedStream: Bool = false

  init() throws(WebSocketFault) {
    guard let zlib = Zlib.loaded else { throw .outOfMemory }
    self.zlib = zlib
    stream = .allocate(capacity: 1)
    stream.initialize(to: ep_zlib_stream())
    guard zlib.start(stream, Self.noWrapper, "1", Int32(MemoryLayout<ep_zlib_stream>.size)) == Zlib.Status.ok
    else {
      throw .outOfMemory
    }
  }

  deinit {
    _ = zlib.end(stream)
    stream.deallocate()
  }

  func inflate(_ payload: Data, limit: Int) throws(WebSocketFault) -> Data {
    var output = Data()
    guard !payload.isEmpty else { return output }
    try withUnsafeTemporaryAllocation(byteCount: min(64 << 10, payload.count * 8 + 256), alignment: 1) {
      block in
      Result { () throws(WebSocketFault) in
        for start in stride(from: payload.startIndex, to: payload.endIndex, by: 1 << 30) {
          try inflate(payload[start...].prefix(1 << 30), through: block, into: &output, limit: limit)
        }
        if !hasEndedStream { try inflate(Self.flushMark, through: block, into: &output, limit: limit) }
      }
    }.get()
    guard hasEndedStream || stream.pointee.data_type & Self.atBlockBoundary != 0 else {
      throw .invalidData("a compressed message is cut short")
    }
    return output
  }

  private func inflate(
    _ input: some ContiguousBytes, through block: UnsafeMutableRawBufferPointer, into output: inout Data,
    limit: Int
  ) throws(WebSocketFault) {
    try input.withUnsafeBytes { bytes in
      stream.pointee.next_in = bytes.baseAddress
      stream.pointee.avail_in = UInt32(bytes.count)
      return Result { () throws(WebSocketFault) in
        repeat {
          try step(through: block, into: &output, limit: limit)
        } while stream.pointee.avail_in > 0 || (stream.pointee.avail_out == 0 && !isBetweenBlocks)
      }
    }.get()
  }

  private var isBetweenBlocks: Bool { hasEndedStream || stream.pointee.data_type & Self.atBlockBoundary != 0 }

  private func step(through block: UnsafeMutableRawBufferPointer, into output: inout Data, limit: Int)
    throws(WebSocketFault)
  {
    stream.pointee.next_out = block.baseAddress
    stream.pointee.avail_out = UInt32(block.count)
    let status = zlib.inflate(stream, 0)
    let count = block.count - Int(stream.pointee.avail_out)
    guard count <= limit - output.count else { throw .tooLarge(limit: limit) }
    if let start = block.baseAddress {
      output.append(start.assumingMemoryBound(to: UInt8.self), count: count)
    }
    hasEndedStream = status == Zlib.Status.streamEnd
    switch status {
    case Zlib.Status.ok, Zlib.Status.noProgress: break
    // A sender may mark any block as the last, and still refer to it later.
    case Zlib.Status.streamEnd: _ = zlib.resetKeepingWindow(stream)
    case Zlib.Status.memoryError: throw .outOfMemory
    default: throw .invalidData("a compressed message is damaged")
    }
  }
}
