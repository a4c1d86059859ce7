import EndpointCore

/// An HTTP/1 response that was still in its socket when curl gave up, because a write had failed first.
package struct UnreadResponse: Equatable {
  package static let maxBytes: Int = 1 << 20

  /// The lines of the head, interim responses' too, each with its line break.
  package private(set) var headLines: [ArraySlice<UInt8>] = []
  /// As much of the body as is there, without its framing.
  package private(set) var body: [UInt8] = []
  /// Whether the body's framing says that it has ended.
  package private(set) var isWhole: Bool = false

  /// Nil unless the bytes start with a whole head.
  package init?(_ bytes: [UInt8]) {
    var head = ResponseHead()
    var rest = bytes[...]
    guard rest.starts(with: "HTTP/1.".utf8) else { return nil }
    while !head.isComplete {
      guard let line = rest.popLine(),
        (try? line.withUnsafeBufferPointer { try head.take($0, limit: .max) }) != nil
      else { return nil }
      headLines.append(line)
    }
    var framing = BodyFraming(after: head)
    while let piece = framing.next(from: &rest) { body += piece }
    isWhole = framing.isWhole
  }
}

extension ArraySlice<UInt8> {
  fileprivate mutating func popLine() -> ArraySlice<UInt8>? {
    guard let end = firstIndex(where: { $0 == "\n" }) else { return nil }
    defer { self = self[(end + 1)...] }
    return self[...end]
  }
}
