internal import CLinux
import Foundation

/// Compresses a request's body with the zlib that libcurl loaded.
final class Deflater {
  enum Flush: Int32 {
    case none = 0
    /// All input so far comes out, so that a slow source does not leave the connection silent.
    case sync = 2
    case finish = 4
  }

  private typealias Stream = UnsafeMutablePointer<ep_zlib_stream>

  private struct Functions: Sendable {
    let start:
      @convention(c) (
        Stream, _ level: Int32, _ method: Int32, _ windowBits: Int32, _ memory: Int32, _ strategy: Int32,
        _ version: UnsafePointer<CChar>, _ size: Int32
      ) -> Int32
    let deflate: @convention(c) (Stream, _ flush: Int32) -> Int32
    let end: @convention(c) (Stream) -> Int32
  }

  private static let loaded: Functions? = try? Functions(
    start: LoadedLibraries.function("deflateInit2_"), deflate: LoadedLibraries.function("deflate"),
    end: LoadedLibraries.function("deflateEnd"))
  private static let blockSize: Int = 64 << 10
  private let zlib: Functions
  /// zlib keeps its address.
  private let stream: Stream

  init() throws(TransportError) {
    guard let zlib = Self.loaded else {
      throw .invalidRequest("the body cannot be gzipped, as this libcurl was built without zlib")
    }
    self.zlib = zlib
    stream = .allocate(capacity: 1)
    stream.initialize(to: ep_zlib_stream())
    let defaultLevel: Int32 = -1
    let deflateMethod: Int32 = 8
    let gzipWrapper: Int32 = 15 + 16
    let defaultMemory: Int32 = 8
    guard
      zlib.start(
        stream, defaultLevel, deflateMethod, gzipWrapper, defaultMemory, 0, "1",
        Int32(MemoryLayout<ep_zlib_stream>.size)) == 0
    else {
      throw TransportError(
        kind: .resources, message: "there is no memory to gzip the body", requestWasSent: false)
    }
  }

  deinit {
    _ = zlib.end(stream)
    stream.deallocate()
  }

  func encode(_ data: Data, flush: Flush) -> Data {
    var output = Data()
    var block = [UInt8](repeating: 0, count: Self.blockSize)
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
