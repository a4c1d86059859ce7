internal import CLinux

/// The functions of the zlib that libcurl loaded.
struct Zlib: Sendable {
  enum Status {
    static let ok: Int32 = 0
    static let streamEnd: Int32 = 1
    static let memoryError: Int32 = -4
    static let noProgress: Int32 = -5
  }

  static let loaded: Zlib? = try? Zlib()

  typealias Stream = UnsafeMutablePointer<ep_zlib_stream>
  let start:
    @convention(c) (Stream, _ windowBits: Int32, _ version: UnsafePointer<CChar>, _ size: Int32) -> Int32
  let inflate: @convention(c) (Stream, _ flush: Int32) -> Int32
  let reset: @convention(c) (Stream) -> Int32
  /// Keeps the window. zlib has exported it since 1.2.5.2.
  let resetKeepingWindow: @convention(c) (Stream) -> Int32
  let end: @convention(c) (Stream) -> Int32

  private init() throws {
    start = try LoadedLibraries.function("inflateInit2_")
    inflate = try LoadedLibraries.function("inflate")
    reset = try LoadedLibraries.function("inflateReset")
    resetKeepingWindow = try LoadedLibraries.function("inflateResetKeep")
    end = try LoadedLibraries.function("inflateEnd")
  }
}
