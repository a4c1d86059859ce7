import EndpointCore
import Foundation

/// Turns a server's bytes, in pieces of any size, into messages and control frames (RFC 6455 §5).
///
/// A fault is thrown at the first byte that shows it. The parser is of no use after that.
package struct FrameParser {
  package enum Event: Equatable {
    case message(WireMessage)
    case ping(Data)
    case pong
    case close(WebSocketConnection.CloseStatus)
  }

  private enum Phase {
    case flags, length
    case longLength(missingCount: Int)
    case payload
  }

  private let maxMessageBytes: Int
  private let allowsCompression: Bool
  private var phase: Phase = .flags
  private var opcode: FrameOpcode = .continuation
  private var isFinal: Bool = false
  /// The frame's length while that is read, and then what is missing of its payload.
  private var length: UInt64 = 0
  private var isInMessage: Bool = false
  private var message: WireMessage = WireMessage(isText: false, payload: Data())
  /// How much of a text that is arriving has been found valid.
  private var checkedCount: Int = 0
  private var controlPayload: Data = Data()

  package init(maxMessageBytes: Int, allowsCompression: Bool) {
    self.maxMessageBytes = maxMessageBytes
    self.allowsCompression = allowsCompression
  }

  /// Whether the bytes so far end within a frame or a message.
  var isMidway: Bool { if case .flags = phase { isInMessage } else { true } }

  /// Takes bytes up to the next event. Returns nil when all are taken.
  package mutating func next(from bytes: inout UnsafeRawBufferPointer) throws(WebSocketFault) -> Event? {
    while true {
      if case .payload = phase {
        let count = Int(min(length, UInt64(bytes.count)))
        try take(payload: UnsafeRawBufferPointer(rebasing: bytes[..<count]))
        bytes = UnsafeRawBufferPointer(rebasing: bytes[count...])
        guard length == 0 else { return nil }
        if let event = try endFrame() { return event }
      } else {
        guard let byte = bytes.first else { return nil }
        bytes = UnsafeRawBufferPointer(rebasing: bytes[1...])
        try take(headerByte: byte)
      }
    }
  }

  private mutating func take(headerByte byte: UInt8) throws(WebSocketFault) {
    switch phase {
    case .flags:
      try take(flags: byte)
      phase = .length
    case .length:
      guard byte & FrameBits.masked == 0 else { throw .protocolError("the server masked a frame") }
      guard !opcode.isControl || byte <= FrameBits.maxControlBytes else {
        throw .protocolError("a control frame is over \(FrameBits.maxControlBytes) bytes")
      }
      length = byte < 126 ? UInt64(byte) : 0
      if byte < 126 { try startPayload() } else { phase = .longLength(missingCount: byte == 126 ? 2 : 8) }
    case .longLength(let missingCount):
      guard missingCount < 8 || byte < 0x80 else {
        throw .protocolError("a frame's length has its highest bit set")
      }
      length = length << 8 | UInt64(byte)
      if missingCount == 1 { try startPayload() } else { phase = .longLength(missingCount: missingCount - 1) }
    case .payload: assertionFailure("A payload is taken in bulk.")
    }
  }

  private mutating func take(flags: UInt8) throws(WebSocketFault) {
    guard let opcode = FrameOpcode(rawValue: flags & FrameBits.opcode) else {
      throw .protocolError("a frame has the unknown opcode \(flags & FrameBits.opcode)")
    }
    let startsMessage = opcode == .text || opcode == .binary
    let allowedBits = startsMessage && allowsCompression ? FrameBits.compressed : 0
    guard flags & FrameBits.reserved & ~allowedBits == 0 else {
      throw .protocolError("a frame has a reserved bit set, which no agreed extension explains")
    }
    self.opcode = opcode
    isFinal = flags & FrameBits.final != 0
    if opcode.isControl {
      guard isFinal else { throw .protocolError("a control frame is fragmented") }
    } else if startsMessage {
      guard !isInMessage else { throw .protocolError("a message began before the last one ended") }
      isInMessage = true
      message.isText = opcode == .text
      message.isCompressed = flags & FrameBits.compressed != 0
    } else {
      guard isInMessage else { throw .protocolError("a continuation frame has no message to continue") }
    }
  }

  private mutating func startPayload() throws(WebSocketFault) {
    phase = .payload
    guard !opcode.isControl else { return }
    // Bytes that do not compress grow by up to an eighth. The exact limit is applied while inflating.
    let limit = UInt64(maxMessageBytes) + (message.isCompressed ? UInt64(maxMessageBytes) / 8 + 1024 : 0)
    guard length <= limit - UInt64(message.payload.count) else { throw .tooLarge(limit: maxMessageBytes) }
  }

  private mutating func take(payload bytes: UnsafeRawBufferPointer) throws(WebSocketFault) {
    guard let start = bytes.baseAddress, !bytes.isEmpty else { return }
    defer { length -= UInt64(bytes.count) }
    guard !opcode.isControl else { return controlPayload.append(contentsOf: bytes) }
    if message.payload.isEmpty {
      guard length > bytes.count else {
        message.payload = Data(bytes: start, count: bytes.count)
        return try checkText()
      }
      // With a raised limit, a length that is only claimed must not reserve all memory.
      message.payload = Data(capacity: Int(min(length, 16 << 20)))
    }
    message.payload.append(start.assumingMemoryBound(to: UInt8.self), count: bytes.count)
    try checkText()
  }

  /// A connection fails as soon as its text is invalid (RFC 6455 §8.1). The last character may still lack its end.
  private mutating func checkText() throws(WebSocketFault) {
    guard message.isText && !message.isCompressed else { return }
    let validCount = message.payload.withUnsafeBytes { payload -> Int? in
      let rest = UnsafeRawBufferPointer(rebasing: payload[checkedCount...]).assumingMemoryBound(
        to: UInt8.self)
      do throws(UTF8.ValidationError) {
        return try UTF8Span(validating: rest.span).count
      } catch {
        return error.kind == .truncatedScalar && error.byteOffsets.upperBound == rest.count
          ? error.byteOffsets.lowerBound : nil
      }
    }
    guard let validCount else { throw .invalidText }
    checkedCount += validCount
  }

  private mutating func endFrame() throws(WebSocketFault) -> Event? {
    phase = .flags
    if opcode.isControl {
      let payload = exchange(&controlPayload, with: Data())
      return opcode == .ping ? .ping(payload) : opcode == .pong ? .pong : .close(try .init(payload: payload))
    }
    guard isFinal else { return nil }
    guard !message.isText || message.isCompressed || checkedCount == message.payload.count else {
      throw .invalidText
    }
    checkedCount = 0
    isInMessage = false
    defer { message.payload = Data() }
    return .message(message)
  }
}
