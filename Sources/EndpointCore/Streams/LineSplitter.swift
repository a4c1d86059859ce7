import Foundation

/// Cuts chunks into lines at LF, CRLF or CR, in linear time. A leading byte-order mark is dropped.
package struct LineSplitter {
  package typealias Line = UnsafeBufferPointer<UInt8>

  private let limit: Int
  private var bytes: [UInt8] = []
  private var lineStart: Int = 0
  // There is none of each between `lineStart` and these.
  private var nextFeed: Int = 0
  private var nextReturn: Int = 0
  private var followsReturn: Bool = false
  package private(set) var lineNumber: Int = 0

  package init(limit: Int) { self.limit = limit }

  package mutating func feed(_ chunk: some ContiguousBytes) {
    bytes.removeFirst(lineStart)
    (nextFeed, nextReturn, lineStart) = (max(0, nextFeed - lineStart), max(0, nextReturn - lineStart), 0)
    // One long line must not keep its memory for as long as the stream lasts.
    if bytes.capacity > 1 << 20 && bytes.count < bytes.capacity / 4 {
      bytes = bytes.withUnsafeBytes(Array.init)
    }
    chunk.withUnsafeBytes { bytes += $0 }
  }

  /// Where the next whole line is, until the next `feed`. After an error, it throws that again.
  package mutating func next() throws(TransportError) -> Range<Int>? {
    guard lineStart < bytes.count else { return nil }
    if exchange(&followsReturn, with: false) && bytes[lineStart] == "\n" { lineStart += 1 }
    nextFeed = bytes.indexOrEnd(of: 0x0A, from: max(nextFeed, lineStart))
    nextReturn = bytes.indexOrEnd(of: 0x0D, from: max(nextReturn, lineStart))
    let end = min(nextFeed, nextReturn)
    guard end - lineStart <= limit else {
      throw TransportError(
        kind: .tooLarge, message: "line \(lineNumber + 1) is over \(limit) bytes. Raise maxBytes.")
    }
    guard end < bytes.count else { return nil }
    followsReturn = end == nextReturn
    defer { lineStart = end + 1 }
    return takeLine(upTo: end)
  }

  /// The last line, if the input did not end with a line break.
  package mutating func finish() -> Range<Int>? {
    let line = takeLine(upTo: bytes.count)
    lineStart = bytes.count
    return line.isEmpty ? nil : line
  }

  package func withLine<Value>(at range: Range<Int>, _ body: (Line) throws -> Value) rethrows -> Value {
    try bytes.withUnsafeBufferPointer { try body(Line(rebasing: $0[range])) }
  }

  private mutating func takeLine(upTo end: Int) -> Range<Int> {
    lineNumber += 1
    let hasMark = lineNumber == 1 && bytes[lineStart..<end].starts(with: [0xEF, 0xBB, 0xBF])
    return (lineStart + (hasMark ? 3 : 0))..<end
  }
}

extension [UInt8] {
  fileprivate func indexOrEnd(of byte: UInt8, from start: Int) -> Int {
    start == count || self[start] == byte
      ? start : withUnsafeBufferPointer { $0.nextIndex(of: byte, from: start) ?? $0.count }
  }
}
