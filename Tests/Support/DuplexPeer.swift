import Foundation

/// The server's end of one exchange whose two bodies flow at once, in either version of HTTP.
public final class DuplexPeer {
  public let peer: Peer
  private let stream: Int?
  /// What HTTP/2's flow control lets the stream send.
  private var window: Int
  private var hasRequestEnded = false

  /// Without a stream it speaks HTTP/1.1.
  public init(_ peer: Peer, stream: Int?) {
    self.peer = peer
    self.stream = stream
    window = peer.firstStreamWindow
  }

  public func sendHead() { if let stream { peer.write(Frame.ok(stream)) } else { peer.writeHead() } }

  @discardableResult
  public func send(_ text: String) -> Bool {
    window -= text.utf8.count
    return if let stream { peer.write(Frame.data(stream, text)) } else { peer.writeChunk(text.bytes) }
  }

  public func end() { peer.write(stream.map { Frame.data($0, "", isLast: true) } ?? "0\r\n\r\n".bytes) }

  /// The next piece of the request's body, or nil at its end.
  public func receive() -> Data? {
    guard stream != nil else { return peer.readChunk().flatMap { $0.isEmpty ? nil : $0 } }
    while !hasRequestEnded, let piece = readFrame() {
      if !piece.isEmpty { return piece }
    }
    return nil
  }

  public func hasRoom(for count: Int) -> Bool {
    var entry = pollfd(fd: peer.socket, events: Int16(POLLOUT), revents: 0)
    return (stream == nil || window >= count) && poll(&entry, 1, 0) > 0
  }

  /// Drops what the client sends meanwhile. Returns false once it has gone.
  public func awaitRoom(for count: Int) -> Bool {
    while stream != nil && window < count { guard readFrame() != nil else { return false } }
    return true
  }

  /// Gives the frame's part of the body, which is empty for most kinds.
  private func readFrame() -> Data? {
    func number(_ bytes: Data) -> Int { bytes.reduce(0) { $0 << 8 | Int($1) } }
    guard let stream, let head = peer.read(9), let payload = peer.read(number(head[..<3])) else { return nil }
    if head[3] == 8 && number(head[5...]) == stream { window += number(payload) }
    guard head[3] == 0 else { return Data() }
    hasRequestEnded = head[4] & 1 == 1
    if !payload.isEmpty {
      for id in [0, stream] { peer.write(Frame.make(type: 8, stream: id, [0] + head[..<3])) }
    }
    return payload
  }
}
