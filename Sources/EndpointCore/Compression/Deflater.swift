internal import CLinux
import Foundation

/// Compresses a request's body or a WebSocket message with the zlib that libcurl loaded.
package final class Deflater {
  package enum Flush: Int32 {
    case none = 0
    /// All input so far comes out, so that a slow source does not leave the connection silent.
    case sync = 2
    case finish = 4
  }

  private static let blockSize: Int = 64 << 10
  private let zlib: Zlib
  /// zlib keeps its address.
  private let stream: Zlib.Stream

  /// Makes gzip.
  convenience init() throws(TransportError) {
    let defaultLevel: Int32 = -1
    let gzipWrapper: Int32 = 15 + 16
    try self.init(level: defaultLevel, windowBits: gzipWrapper)
  }

  /// Makes bare deflate, as quickly as zlib can.
  package convenience init(bareWithWindowBits bits: Int) throws(TransportError) {
    try self.init(level: 1, windowBits: -Int32(bits))
  }

  private init(level: Int32, windowBits: Int32) throws(TransportError) {
    guard let zlib = Zlib.loaded else {
      throw .invalidRequest("the body cannot be gzipped, as this libcurl was built without zlib")
    }
    self.zlib = zlib
    stream = .allocate(capacity: 1)
    stream.initialize(to: ep_zlib_stream())
    let deflateMethod: Int32 = 8
    let defaultMemory: Int32 = 8
    guard
      zlib.startDeflating(
        stream, level, deflateMethod, windowBits, defaultMemory, 0, "1",
        Int32(MemoryLayout<ep_zlib_stream>.size)) == 0
    else {
      throw TransportError(
        kind: .resources, message: "there is no memory to compress", requestWasSent: false)
    }
  }

  deinit {
    _ = zlib.endDeflating(stream)
    stream.deallocate()
  }

  /// Forgets all input so far.
  package func reset() { _ = zlib.resetDeflating(stream) }

  package func encode(_ data: Data, flush: Flush) -> Data {
    var output = Data()
    var block = [UInt8](repeating: 0, count: min(Self.blockSize, data.count + 1024))
    data.withUnsafeBytes { all in
      var rest = all[...]
      // zlib counts in 32 bits, so the input goes in pieces.
      repeat {
        let piece = UnsafeRawBufferPointer(rebasing: rest.prefix(1 << 30))
        rest = rest.dropFirst(piece.count)
        stream.pointee.next_in = piece.baseAddress
        stream.pointee.avail_in = UInt32(piece.count)
        repeat {
          block.withUnsafeMutableBytes { block in
            stream.pointee.next_out = block.baseAddress
            stream.pointee.avail_out = UInt32(block.count)
            _ = zlib.deflate(stream, (rest.isEmpty ? flush : .none).rawValue)
            output.append(contentsOf: block.dropLast(Int(stream.pointee.avail_out)))
          }
        } while stream.pointee.avail_out == 0
      } while !rest.isEmpty
    }
    return output
  }
}
