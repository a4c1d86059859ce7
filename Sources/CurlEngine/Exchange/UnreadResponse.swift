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
    if head.status == 204 || head.status == 304 {
      isWhole = true
    } else if let coding = head.headers["Transfer-Encoding"] {
      if coding.equalsIgnoringCase("chunked") { takeChunks(rest) }
    } else {
      body = Array(rest.prefix(Int(clamping: head.contentLength ?? .max)))
      isWhole = Int64(body.count) == head.contentLength
    }
  }

  private mutating func takeChunks(_ chunks: ArraySlice<UInt8>) {
    var rest = chunks
    while let line = rest.popLine(),
      let size = Int(String(bytes: line.prefix { $0.hexValue != nil }), radix: 16)
    {
      isWhole = size == 0
      body += rest.prefix(size)
      rest = rest.dropFirst(size)
      guard !isWhole, rest.popLine()?.allSatisfy({ $0 == "\r" || $0 == "\n" }) == true else { return }
    }
  }
}

extension ArraySlice<UInt8> {
  fileprivate mutating func popLine() -> ArraySlice<UInt8>? {
    guard let end = firstIndex(where: { $0 == "\n" }) else { return nil }
    defer { self = self[(end + 1)...] }
    return self[...end]
  }
}
