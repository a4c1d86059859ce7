import Foundation

/// Just enough cleartext HTTP/2 to script a fault (RFC 9113 §4.1).
public enum FrameType: UInt8 {
  case data = 0
  case headers = 1
  case reset = 3
  case settings = 4
  case goAway = 7
}

extension Peer {
  public func writeFrame(_ type: FrameType, flags: UInt8 = 0, stream: UInt8, _ payload: [UInt8]) {
    write(Data([0, 0, UInt8(payload.count), type.rawValue, flags, 0, 0, 0, stream] + payload))
  }
}

extension ScriptedServer {
  /// Runs `script` when a request has arrived whole.
  public static func http2(_ script: @escaping @Sendable (_ stream: UInt8, _ connection: Int, Peer) -> Void)
    throws -> ScriptedServer
  {
    try raw { peer, connection in
      _ = peer.read(24)
      peer.writeFrame(.settings, stream: 0, [])
      while peer.isOpen, let head = peer.read(9), peer.read(Int(head[1]) << 8 | Int(head[2])) != nil {
        if head[3] <= FrameType.headers.rawValue && head[4] & 1 == 1 { script(head[8], connection, peer) }
      }
    }
  }
}
