import EndpointCore
import Foundation

/// Compresses each message by itself, on its sender's task (RFC 7692 §7.2.1).
///
/// A deflater takes 256 KiB, so all connections share a few. A secret in one message then cannot be guessed
/// from the size of another, either.
package enum MessageDeflater {
  /// Less gains too little for the time.
  private static let minimumBytes: Int = 256
  private static let keptCount: Int = 4
  private static let idle: Locked<[(windowBits: Int, deflater: Deflater)]> = Locked([])

  /// The message as it is, unless compressing makes it smaller.
  static func compress(_ message: WireMessage, by terms: CompressionTerms) -> WireMessage {
    let bits = terms.clientWindowBits
    // zlib cannot keep to a window of 8 bits.
    guard message.payload.count >= minimumBytes, bits > 8,
      let deflater = borrow(windowBits: bits) ?? (try? Deflater(bareWithWindowBits: bits))
    else { return message }
    var payload = deflater.encode(message.payload, flush: .sync)
    deflater.reset()
    idle.withLock { idle in
      if idle.count == keptCount { idle.removeFirst() }
      idle.append((bits, deflater))
    }
    // The flush ends with four bytes that the receiver puts back.
    payload.count = max(0, payload.count - 4)
    guard payload.count < message.payload.count, !payload.isEmpty else { return message }
    return WireMessage(isText: message.isText, isCompressed: true, payload: payload)
  }

  private static func borrow(windowBits: Int) -> Deflater? {
    idle.withLock { idle in
      idle.lastIndex { $0.windowBits == windowBits }.map { idle.remove(at: $0).deflater }
    }
  }
}
