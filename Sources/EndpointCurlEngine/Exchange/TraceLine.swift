import EndpointCore
import Glibc

/// What a line of curl's trace says of an HTTP/2 stream. Curl has no other way to tell these things.
///
/// A line counts only from its start, as a server's text may stand further on. Should the words change, nothing
/// is recognized, and no request is repeated because of it.
package enum TraceLine: Equatable, Sendable {
  // These go to the stream's own handle.
  case opened(stream: Int)
  /// The server never acted on the request (RFC 9113 §8.7).
  case refused
  case http1Required

  // These go to whichever handle is reading the connection.
  case ended(stream: Int)
  case resetWithoutError(stream: Int)

  package init?(_ line: UnsafeBufferPointer<UInt8>) {
    let layer: StaticString = "[HTTP/2] ["
    guard Self.text(line[...], startsWith: layer) else {
      // The first is true only of a handle with a plain history. The misspelling in the last is libcurl's.
      if Self.text(line[...], startsWith: "REFUSED_STREAM, retrying") {
        self = .refused
      } else if Self.text(line[...], startsWith: "Downgrades to HTTP/1.1")
        || Self.text(line[...], startsWith: "received GOAWAY, error=13,")
        || Self.text(line[...], startsWith: "recveived GOAWAY, error=13,")
      {
        self = .http1Required
      } else {
        return nil
      }
      return
    }
    // Curl writes two lines for every stream at each event, and they start in lower case.
    guard let close = line.nextIndex(of: 0x5D, from: layer.utf8CodeUnitCount), close + 2 < line.count,
      line[close + 2] < 0x61
    else { return nil }
    let digits = line[layer.utf8CodeUnitCount...].prefix(while: \.isDigit)
    guard let stream = digits.decimalValue.flatMap({ Int(exactly: $0) }) else { return nil }
    let rest = line[digits.endIndex...]
    if Self.text(rest, startsWith: "] <- FRAME[") {
      if Self.text(rest, startsWith: "] <- FRAME[RST_STREAM, len=4, flags=0, error=0]") {
        self = .resetWithoutError(stream: stream)
      } else if Self.text(rest, startsWith: "] <- FRAME[DATA,")
        || Self.text(rest, startsWith: "] <- FRAME[HEADERS,"),
        Self.hasEndOfStreamFlag(rest)
      {
        self = .ended(stream: stream)
      } else {
        return nil
      }
    } else if Self.text(rest, startsWith: "] OPENED stream") {
      self = .opened(stream: stream)
    } else if Self.text(rest, startsWith: "] RESET: REFUSED_STREAM") {
      self = .refused
    } else {
      return nil
    }
  }

  /// It runs for every frame. In both kinds of line, the first "o" is the one in "eos=".
  private static func hasEndOfStreamFlag(_ bytes: Slice<UnsafeBufferPointer<UInt8>>) -> Bool {
    guard let start = UnsafeBufferPointer(rebasing: bytes).baseAddress,
      let letter = memchr(start, Int32(UInt8(ascii: "o")), bytes.count)
    else { return false }
    let offset = UnsafeRawPointer(letter) - UnsafeRawPointer(start)
    return text(bytes[(bytes.startIndex + offset)...], startsWith: "os=1")
  }

  private static func text(_ bytes: Slice<UnsafeBufferPointer<UInt8>>, startsWith prefix: StaticString)
    -> Bool
  {
    guard bytes.count >= prefix.utf8CodeUnitCount,
      let start = UnsafeBufferPointer(rebasing: bytes).baseAddress
    else {
      return false
    }
    return memcmp(start, prefix.utf8Start, prefix.utf8CodeUnitCount) == 0
  }
}
