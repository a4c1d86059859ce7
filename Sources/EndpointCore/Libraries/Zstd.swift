internal import CLinux

/// The functions of the zstd that libcurl loaded.
struct Zstd: Sendable {
  static let loaded: Zstd? = try? Zstd()

  typealias Buffer = UnsafeMutablePointer<ep_zstd_buffer>
  let create: @convention(c) () -> OpaquePointer?
  let decompress: @convention(c) (OpaquePointer, _ output: Buffer, _ input: Buffer) -> Int
  let setParameter: @convention(c) (OpaquePointer, _ name: Int32, _ value: Int32) -> Int
  let isError: @convention(c) (Int) -> UInt32
  let errorName: @convention(c) (Int) -> UnsafePointer<CChar>
  let destroy: @convention(c) (OpaquePointer) -> Int

  private init() throws {
    create = try LoadedLibraries.function("ZSTD_createDStream")
    decompress = try LoadedLibraries.function("ZSTD_decompressStream")
    setParameter = try LoadedLibraries.function("ZSTD_DCtx_setParameter")
    isError = try LoadedLibraries.function("ZSTD_isError")
    errorName = try LoadedLibraries.function("ZSTD_getErrorName")
    destroy = try LoadedLibraries.function("ZSTD_freeDStream")
  }
}
