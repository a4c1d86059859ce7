internal import CLinux
import EndpointCore
import Foundation

/// Turns messages into masked frames, a bounded piece at a time, so that a large one never holds up the loop.
package struct FrameWriter {
  private let maxFrameBytes: Int
  private var masks: MaskSource?
  private var message: WireMessage?
  private var offset: Int = 0
  private var frameEnd: Int = 0
  /// The frame's mask, turned so that its lowest byte meets the next of the payload.
  private var mask: UInt32 = 0

  init(maxFrameBytes: Int, masks: Bool) {
    self.maxFrameBytes = maxFrameBytes
    self.masks = masks ? MaskSource() : nil
  }

  var isInMessage: Bool { message != nil }
  /// A control frame may go between two frames of a message, but not into one.
  var isInFrame: Bool { offset < frameEnd }

  mutating func start(_ message: WireMessage) {
    assert(!isInMessage, "Messages are never mixed.")
    self.message = message
  }

  /// Adds up to `limit` bytes of the message, which is at least 1, and stops at the end of a frame.
  mutating func continueMessage(into output: inout [UInt8], limit: Int) {
    guard let message else { return }
    if !isInFrame {
      let count = min(message.payload.count - offset, maxFrameBytes)
      let opcode: FrameOpcode = offset > 0 ? .continuation : message.isText ? .text : .binary
      frameEnd = offset + count
      let flags =
        (frameEnd == message.payload.count ? FrameBits.final : 0)
        | (offset == 0 && message.isCompressed ? FrameBits.compressed : 0)
      appendHeader(flags | opcode.rawValue, count: count, to: &output)
    }
    let end = offset + min(frameEnd - offset, limit)
    message.payload.withUnsafeBytes {
      appendMasked(UnsafeRawBufferPointer(rebasing: $0[offset..<end]), to: &output)
    }
    offset = end
    if end == message.payload.count { (self.message, offset, frameEnd) = (nil, 0, 0) }
  }

  mutating func append(control opcode: FrameOpcode, payload: Data, to output: inout [UInt8]) {
    assert(!isInFrame && payload.count <= FrameBits.maxControlBytes, "A control frame is whole and short.")
    appendHeader(FrameBits.final | opcode.rawValue, count: payload.count, to: &output)
    payload.withUnsafeBytes { appendMasked($0, to: &output) }
  }

  private mutating func appendHeader(_ flags: UInt8, count: Int, to output: inout [UInt8]) {
    let maskBit = masks == nil ? 0 : FrameBits.masked
    output.append(flags)
    if count < 126 {
      output.append(maskBit | UInt8(count))
    } else if count <= UInt16.max {
      output.append(maskBit | 126)
      withUnsafeBytes(of: UInt16(count).bigEndian) { output += $0 }
    } else {
      output.append(maskBit | 127)
      withUnsafeBytes(of: UInt64(count).bigEndian) { output += $0 }
    }
    guard let next = masks?.next() else { return }
    mask = next
    withUnsafeBytes(of: next.littleEndian) { output += $0 }
  }

  private mutating func appendMasked(_ bytes: UnsafeRawBufferPointer, to output: inout [UInt8]) {
    output += bytes
    guard mask != 0 else { return }
    output.withUnsafeMutableBytes { [mask] all in
      ep_mask(all.baseAddress?.advanced(by: all.count - bytes.count), bytes.count, mask)
    }
    let shift = bytes.count % 4 * 8
    mask = mask >> shift | mask << (32 - shift)
  }
}

/// Unpredictable masks (RFC 6455 §10.3), with one system call for 64 of them.
private struct MaskSource {
  private var unused: [UInt32] = []

  mutating func next() -> UInt32 {
    if unused.isEmpty {
      unused = [UInt32](repeating: 0, count: 64)
      if unused.withUnsafeMutableBytes({ getentropy($0.baseAddress, $0.count) }) != 0 { unused = [] }
    }
    return unused.popLast() ?? UInt32.random(in: .min ... .max)
  }
}
