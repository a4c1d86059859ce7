import Foundation

/// Cuts chunks into lines at LF, CRLF or CR, looking at each byte once. A leading byte-order mark is dropped.
package struct LineSplitter {
  private let limit: Int
  private var chunk: [UInt8] = []
  private var position: Int = 0
  private var partial: [UInt8] = []
  private var followsReturn: Bool = false
  package private(set) var lineNumber: Int = 0

  package init(limit: Int) { self.limit = limit }

  /// Call it only once `next` has returned nil.
  package mutating func feed(_ data: Data) { (chunk, position) = (Array(data), 0) }

  package mutating func next() throws(TransportError) -> [UInt8]? {
    guard position < chunk.count else { return nil }
    if followsReturn && chunk[position] == "\n" { position += 1 }
    followsReturn = false
    let end = chunk[position...].firstIndex { $0 == "\n" || $0 == "\r" } ?? chunk.count
    guard partial.count + end - position <= limit else {
      throw TransportError(
        kind: .tooLarge, message: "line \(lineNumber + 1) is over \(limit) bytes. Raise maxBytes.")
    }
    partial += chunk[position..<end]
    position = end + 1
    guard end < chunk.count else { return nil }
    followsReturn = chunk[end] == "\r"
    return takeLine()
  }

  /// The last line, if the input did not end with a line break.
  package mutating func finish() -> [UInt8]? {
    let line = takeLine()
    return line.isEmpty ? nil : line
  }

  private mutating func takeLine() -> [UInt8] {
    lineNumber += 1
    if lineNumber == 1 && partial.starts(with: [0xEF, 0xBB, 0xBF]) { partial.removeFirst(3) }
    defer { partial = [] }
    return partial
  }
}
