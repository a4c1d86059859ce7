package import CLinux

/// The functions of the zlib that libcurl loaded.
package struct Zlib: Sendable {
  package enum Status {
    package static let ok: Int32 = 0
    package static let streamEnd: Int32 = 1
    package static let memoryError: Int32 = -4
    package static let noProgress: Int32 = -5
  }

  package static let loaded: Zlib? = try? Zlib()

  package typealias Stream = UnsafeMutablePointer<ep_zlib_stream>
  package let start:
    @convention(c) (Stream, _ windowBits: Int32, _ version: UnsafePointer<CChar>, _ size: Int32) -> Int32
  package let inflate: @convention(c) (Stream, _ flush: Int32) -> Int32
  let reset: @convention(c) (Stream) -> Int32
  /// Keeps the window. zlib has exported it since 1.2.5.2.
  package let resetKeepingWindow: @convention(c) (Stream) -> Int32
  package let end: @convention(c) (Stream) -> Int32
  let startDeflating:
    @convention(c) (
      Stream, _ level: Int32, _ method: Int32, _ windowBits: Int32, _ memory: Int32, _ strategy: Int32,
      _ version: UnsafePointer<CChar>, _ size: Int32
    ) -> Int32
  let deflate: @convention(c) (Stream, _ flush: Int32) -> Int32
  let resetDeflating: @convention(c) (Stream) -> Int32
  let endDeflating: @convention(c) (Stream) -> Int32
  package let crc32: @convention(c) (_ sum: UInt, _ bytes: UnsafeRawPointer?, _ count: UInt32) -> UInt

  private init() throws {
    start = try LoadedLibraries.function("inflateInit2_")
    inflate = try LoadedLibraries.function("inflate")
    reset = try LoadedLibraries.function("inflateReset")
    resetKeepingWindow = try LoadedLibraries.function("inflateResetKeep")
    end = try LoadedLibraries.function("inflateEnd")
    startDeflating = try LoadedLibraries.function("deflateInit2_")
    deflate = try LoadedLibraries.function("deflate")
    resetDeflating = try LoadedLibraries.function("deflateReset")
    endDeflating = try LoadedLibraries.function("deflateEnd")
    crc32 = try LoadedLibraries.function("crc32")
  }
}
