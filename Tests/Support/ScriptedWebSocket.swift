import EndpointCore
import EndpointWebSocket
import Foundation

/// Just enough WebSocket to script a server, written apart from the library's own framing.
public enum ServerFrame {
  public enum Opcode: UInt8, Sendable {
    case continuation = 0
    case text
    case binary
    case unknown
    case close = 8
    case ping
    case pong
  }

  public static func make(
    _ opcode: Opcode, _ payload: Data = Data(), isFinal: Bool = true, reserved: UInt8 = 0
  ) -> Data {
    let count = payload.count
    let length: [UInt8] =
      count < 126 ? [UInt8(count)] : count < 65536 ? [126] + bigEndian(count, 2) : [127] + bigEndian(count, 8)
    return Data([(isFinal ? 0x80 : 0) | reserved << 4 | opcode.rawValue] + length) + payload
  }

  public static func text(_ text: String) -> Data { make(.text, text.bytes) }

  public static func close(_ code: Int, _ reason: String = "") -> Data {
    make(.close, Data(bigEndian(code, 2)) + reason.bytes)
  }

  private static func bigEndian(_ value: Int, _ count: Int) -> [UInt8] {
    (0..<count).reversed().map { UInt8(value >> ($0 * 8) & 255) }
  }
}

/// A frame as the client sent it, unmasked.
public struct ClientFrame: Sendable {
  public let flags: UInt8
  public let mask: [UInt8]
  public let payload: Data

  public var opcode: ServerFrame.Opcode? { ServerFrame.Opcode(rawValue: flags & 15) }
  public var isFinal: Bool { flags & 0x80 != 0 }
  public var isCompressed: Bool { flags & 0x40 != 0 }
  public var closeCode: Int? {
    opcode == .close && payload.count >= 2 ? Int(payload[0]) << 8 | Int(payload[1]) : nil
  }

  /// Nil if the bytes end first, or if the frame is not masked.
  public init?(reading read: (Int) -> Data?) {
    guard let head = read(2).map(Array.init), head[1] & 0x80 != 0 else { return nil }
    let short = Int(head[1] & 127)
    guard let long = read(short < 126 ? 0 : short == 126 ? 2 : 8), let mask = read(4).map(Array.init),
      var bytes = read(short < 126 ? short : long.reduce(0) { $0 << 8 | Int($1) })
    else { return nil }
    bytes.withUnsafeMutableBytes { bytes in
      let word = mask.withUnsafeBytes { $0.loadUnaligned(as: UInt32.self) }
      let words = bytes.baseAddress?.assumingMemoryBound(to: UInt32.self)
      var index = 0
      while index < bytes.count / 4 {
        words?[index] ^= word
        index += 1
      }
      for index in (bytes.count / 4 * 4)..<bytes.count { bytes[index] ^= mask[index % 4] }
    }
    (flags, self.mask, payload) = (head[0], mask, Data(bytes))
  }
}

extension Peer {
  /// Writes the 101. `more` goes out in the same packet.
  public func acceptWebSocket(_ request: WireRequest, _ headers: HeaderFields = [:], then more: Data = Data())
  {
    var all: HeaderFields = [
      "Upgrade": "websocket", "Connection": "Upgrade",
      "Sec-WebSocket-Accept": WebSocketHandshake.acceptance(of: request.headers["Sec-WebSocket-Key"] ?? ""),
    ]
    for field in headers { all[field.name] = field.value }
    write(
      (["HTTP/1.1 101 Switching"] + all.map { "\($0.name): \($0.value)" } + ["", ""]).joined(
        separator: "\r\n"
      ).bytes + more)
  }

  public func readFrame() -> ClientFrame? { ClientFrame(reading: read) }

  /// Reads up to the client's close frame, which it answers. Pings get no pong.
  @discardableResult
  public func readUntilClose(_ each: (ClientFrame) -> Void = { _ in }) -> ClientFrame? {
    while let frame = readFrame() {
      each(frame)
      guard frame.opcode == .close else { continue }
      write(ServerFrame.make(.close, frame.payload))
      return frame
    }
    return nil
  }
}

extension ScriptedServer {
  /// Accepts each WebSocket, runs `script`, and closes.
  public static func webSocket(_ headers: HeaderFields = [:], _ script: @escaping @Sendable (Peer) -> Void)
    throws -> ScriptedServer
  {
    try ScriptedServer { request, peer in
      peer.acceptWebSocket(request, headers)
      script(peer)
      peer.close()
    }
  }
}
