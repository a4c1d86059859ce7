internal import CLinux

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
