/// The functions of the brotli decoder that libcurl loaded.
struct Brotli: Sendable {
  static let loaded: Brotli? = try? Brotli()

  typealias Count = UnsafeMutablePointer<Int>
  let create: @convention(c) (OpaquePointer?, OpaquePointer?, OpaquePointer?) -> OpaquePointer?
  let decompress:
    @convention(c) (
      OpaquePointer, Count, UnsafeMutablePointer<UnsafeRawPointer?>, Count,
      UnsafeMutablePointer<UnsafeMutableRawPointer?>, Count?
    ) -> Int32
  let destroy: @convention(c) (OpaquePointer) -> Void

  private init() throws {
    create = try LoadedLibraries.function("BrotliDecoderCreateInstance")
    decompress = try LoadedLibraries.function("BrotliDecoderDecompressStream")
    destroy = try LoadedLibraries.function("BrotliDecoderDestroyInstance")
  }
}
