import EndpointCore

/// Finds the body in the bytes after an HTTP/1 head (RFC 9112 §6.3), where curl does not do that for us.
package struct BodyFraming {
  private enum Phase: Equatable {
    case counted(missing: Int64)
    case untilClose
    case chunkSize(Int64?, isPastDigits: Bool)
    case chunk(missing: Int64)
    case afterChunk
    case whole
    case malformed
  }

  private var phase: Phase

  package init(after head: ResponseHead, isForHeadRequest: Bool = false) {
    if isForHeadRequest || head.status == 204 || head.status == 304 {
      phase = .whole
    } else if let coding = head.headers["Transfer-Encoding"] {
      phase = coding.equalsIgnoringCase("chunked") ? .chunkSize(nil, isPastDigits: false) : .malformed
    } else {
      phase = head.contentLength.map { $0 == 0 ? .whole : .counted(missing: $0) } ?? .untilClose
    }
  }

  package var isWhole: Bool { phase == .whole }
  var isMalformed: Bool { phase == .malformed }
  var endsWithConnection: Bool { phase == .untilClose }

  /// Takes bytes up to the end of the body's next piece. Returns nil when no more of it is among them.
  package mutating func next(from bytes: inout ArraySlice<UInt8>) -> ArraySlice<UInt8>? {
    while let byte = bytes.first {
      switch phase {
      case .whole, .malformed: return nil
      case .untilClose: return exchange(&bytes, with: [])
      case .counted(let missing): return take(&bytes, upTo: missing, then: .whole, else: Phase.counted)
      case .chunk(let missing): return take(&bytes, upTo: missing, then: .afterChunk, else: Phase.chunk)
      case .afterChunk:
        if byte != "\r" { phase = byte == "\n" ? .chunkSize(nil, isPastDigits: false) : .malformed }
      case .chunkSize(let size, let isPastDigits):
        phase = Self.phase(after: byte, size: size, isPastDigits: isPastDigits)
      }
      bytes.removeFirst()
    }
    return nil
  }

  private mutating func take(
    _ bytes: inout ArraySlice<UInt8>, upTo missing: Int64, then next: Phase, else same: (Int64) -> Phase
  ) -> ArraySlice<UInt8> {
    let piece = bytes.prefix(Int(clamping: missing))
    bytes.removeFirst(piece.count)
    phase = missing == piece.count ? next : same(missing - Int64(piece.count))
    return piece
  }

  private static func phase(after byte: UInt8, size: Int64?, isPastDigits: Bool) -> Phase {
    if !isPastDigits, let digit = byte.hexValue {
      return size ?? 0 < 1 << 59
        ? .chunkSize((size ?? 0) << 4 | Int64(digit), isPastDigits: false) : .malformed
    }
    guard let size else { return .malformed }
    return byte != "\n" ? .chunkSize(size, isPastDigits: true) : size == 0 ? .whole : .chunk(missing: size)
  }
}
