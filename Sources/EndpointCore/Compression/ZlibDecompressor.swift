internal import CLinux

/// gzip, of any number of members (RFC 1952 §2.2), and deflate with or without its zlib wrapper.
final class ZlibDecompressor: Decompressor {
  private enum Phase {
    case unstarted, inMember, afterMember
  }

  private static let gzipMark: UInt8 = 0x1F
  private static let eitherWrapper: Int32 = 15 + 32
  private static let noWrapper: Int32 = -15
  private let zlib: Zlib
  private let coding: ContentCoding
  /// zlib keeps its address.
  private let stream: Zlib.Stream = .allocate(capacity: 1)
  private var phase: Phase = .unstarted
  /// Some servers drop the zlib header and keep its checksum.
  private var excusedTrailerBytes: Int = 0

  init(_ zlib: Zlib, coding: ContentCoding) {
    self.zlib = zlib
    self.coding = coding
    stream.initialize(to: ep_zlib_stream())
  }

  deinit {
    if phase != .unstarted { _ = zlib.end(stream) }
    stream.deallocate()
  }

  var isComplete: Bool { phase != .inMember }

  func run(_ input: inout UnsafeRawBufferPointer, _ output: inout UnsafeMutableRawBufferPointer)
    throws(TransportError)
  {
    while !output.isEmpty, try enterMember(&input) {
      stream.pointee.next_in = input.baseAddress
      stream.pointee.avail_in = UInt32(input.count)
      stream.pointee.next_out = output.baseAddress
      stream.pointee.avail_out = UInt32(output.count)
      let status = zlib.inflate(stream, 0)
      input = UnsafeRawBufferPointer(rebasing: input.suffix(Int(stream.pointee.avail_in)))
      output = UnsafeMutableRawBufferPointer(rebasing: output.suffix(Int(stream.pointee.avail_out)))
      switch status {
      case Zlib.Status.ok, Zlib.Status.noProgress: return
      case Zlib.Status.streamEnd: phase = .afterMember
      case Zlib.Status.memoryError: throw coding.outOfMemory
      default: throw coding.damaged(stream.pointee.msg.map { String(cString: $0) } ?? "it needs a dictionary")
      }
    }
  }

  /// Returns false if the input ends outside a member.
  private func enterMember(_ input: inout UnsafeRawBufferPointer) throws(TransportError) -> Bool {
    while phase != .inMember, let byte = input.first {
      if phase == .unstarted {
        try start(with: byte)
      } else if byte == Self.gzipMark && excusedTrailerBytes == 0 {
        _ = zlib.reset(stream)
        phase = .inMember
      } else {
        guard excusedTrailerBytes > 0 || byte == 0 || byte == "\r" || byte == "\n" else {
          throw coding.damaged("other bytes follow its end")
        }
        excusedTrailerBytes = max(0, excusedTrailerBytes - 1)
        input = UnsafeRawBufferPointer(rebasing: input.dropFirst())
      }
    }
    return phase == .inMember
  }

  /// No encoder starts bare deflate with a byte that could open either wrapper.
  private func start(with byte: UInt8) throws(TransportError) {
    let zlibMethod: UInt8 = 8
    let isBare = coding == .deflate && byte != Self.gzipMark && byte & 0x0F != zlibMethod
    let size = Int32(MemoryLayout<ep_zlib_stream>.size)
    guard zlib.start(stream, isBare ? Self.noWrapper : Self.eitherWrapper, "1", size) == Zlib.Status.ok else {
      throw coding.outOfMemory
    }
    excusedTrailerBytes = isBare ? 4 : 0
    phase = .inMember
  }
}
