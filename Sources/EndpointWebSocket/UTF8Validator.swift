internal import CLinux
import EndpointCore

/// Checks text that comes in pieces, and fails at the first byte that no valid text could have (RFC 3629 §4).
package struct UTF8Validator {
  private var missingCount: UInt8 = 0
  private var lowestNext: UInt8 = 0x80
  private var highestNext: UInt8 = 0xBF

  /// Whether the text so far ends with a whole character.
  var isComplete: Bool { missingCount == 0 }

  mutating func accepts(_ bytes: UnsafeRawBufferPointer) -> Bool {
    guard let start = bytes.baseAddress else { return true }
    var index = 0
    while index < bytes.count {
      let byte = bytes[index]
      if missingCount > 0 {
        guard byte >= lowestNext && byte <= highestNext else { return false }
        (missingCount, lowestNext, highestNext) = (missingCount - 1, 0x80, 0xBF)
      } else if byte < 0x80 {
        index += ep_ascii_count(start + index, bytes.count - index)
        continue
      } else {
        guard byte >= 0xC2 && byte <= 0xF4 else { return false }
        missingCount = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3
        // These bounds exclude overlong forms, surrogates, and all beyond U+10FFFF.
        lowestNext = byte == 0xE0 ? 0xA0 : byte == 0xF0 ? 0x90 : 0x80
        highestNext = byte == 0xED ? 0x9F : byte == 0xF4 ? 0x8F : 0xBF
      }
      index += 1
    }
    return true
  }
}
