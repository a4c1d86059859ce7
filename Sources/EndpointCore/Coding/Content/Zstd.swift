internal import CLinux

/// The functions of the zstd that libcurl loaded.
struct Zstd: Sendable {
  static let loaded: Zstd? = try? Zstd()

  fileprivate typealias Buffer = UnsafeMutablePointer<ep_zstd_buffer>
  fileprivate let create: @convention(c) () -> OpaquePointer?
  fileprivate let decompress: @convention(c) (OpaquePointer, _ output: Buffer, _ input: Buffer) -> Int
  fileprivate let setParameter: @convention(c) (OpaquePointer, _ name: Int32, _ value: Int32) -> Int
  fileprivate let isError: @convention(c) (Int) -> UInt32
  fileprivate let errorName: @convention(c) (Int) -> UnsafePointer<CChar>
  fileprivate let destroy: @convention(c) (OpaquePointer) -> Int

  private init() throws {
    create = try LoadedLibraries.function("ZSTD_createDStream")
    decompress = try LoadedLibraries.function("ZSTD_decompressStream")
    setParameter = try LoadedLibraries.function("ZSTD_DCtx_setParameter")
    isError = try LoadedLibraries.function("ZSTD_isError")
    errorName = try LoadedLibraries.function("ZSTD_getErrorName")
    destroy = try LoadedLibraries.function("ZSTD_freeDStream")
  }
}

/// zstd, of any number of frames.
final class ZstdDecompressor: Decompressor {
  /// `ZSTD_d_windowLogMax`, and the 8 MiB that HTTP allows (RFC 9659). The library's own limit is 128 MiB for each body.
  private static let windowLimit: (name: Int32, bits: Int32) = (100, 23)
  private let zstd: Zstd
  private let state: OpaquePointer
  private(set) var isComplete: Bool = true

  init?(_ zstd: Zstd) {
    guard let state = zstd.create() else { return nil }
    self.zstd = zstd
    self.state = state
    _ = zstd.setParameter(state, Self.windowLimit.name, Self.windowLimit.bits)
  }

  deinit { _ = zstd.destroy(state) }

  func run(_ input: inout UnsafeRawBufferPointer, _ output: inout UnsafeMutableRawBufferPointer)
    throws(TransportError)
  {
    // A call with no input after a frame's end would ask for the next frame.
    guard !(isComplete && input.isEmpty) else { return }
    var source = ep_zstd_buffer(start: input.baseAddress, size: input.count, position: 0)
    var target = ep_zstd_buffer(start: output.baseAddress, size: output.count, position: 0)
    repeat {
      let result = zstd.decompress(state, &target, &source)
      guard zstd.isError(result) == 0 else {
        throw ContentCoding.zstd.damaged(String(cString: zstd.errorName(result)))
      }
      isComplete = result == 0
    } while isComplete && source.position < source.size && target.position < target.size
    input = UnsafeRawBufferPointer(rebasing: input.dropFirst(source.position))
    output = UnsafeMutableRawBufferPointer(rebasing: output.dropFirst(target.position))
  }
}
