import Foundation

/// Just enough HTTP/2 to script a fault (RFC 9113 §4.1).
public enum Frame {
  public enum Reason: UInt8, Sendable {
    case none = 0
    case internalError = 2
    case refusedStream = 7
    case http1Required = 13
  }

  /// A 200, whose stream ends here if `isLast`.
  public static func ok(_ stream: Int, length: Int? = nil, isLast: Bool = false) -> Data {
    let lengthField = length.map { [0x0F, 0x0D, UInt8("\($0)".count)] + "\($0)".utf8 } ?? []
    return make(type: 1, flags: isLast ? 5 : 4, stream: stream, [0x88] + lengthField)
  }

  public static func data(_ stream: Int, _ text: String, isLast: Bool = false) -> Data {
    make(type: 0, flags: isLast ? 1 : 0, stream: stream, Array(text.utf8))
  }

  /// One trailer, which ends the stream.
  public static func trailer(_ stream: Int, _ name: String, _ value: String) -> Data {
    make(type: 1, flags: 5, stream: stream, [0] + [name, value].flatMap { [UInt8($0.utf8.count)] + $0.utf8 })
  }

  public static func reset(_ stream: Int, _ reason: Reason) -> Data {
    make(type: 3, stream: stream, [0, 0, 0, reason.rawValue])
  }

  public static func goAway(after stream: Int, _ reason: Reason) -> Data {
    make(type: 7, stream: 0, bigEndian(stream) + [0, 0, 0, reason.rawValue])
  }

  public static func make(type: UInt8, flags: UInt8 = 0, stream: Int, _ payload: [UInt8]) -> Data {
    Data(bigEndian(payload.count).dropFirst() + [type, flags] + bigEndian(stream) + payload)
  }

  private static func bigEndian(_ value: Int) -> [UInt8] { [24, 16, 8, 0].map { UInt8(value >> $0 & 255) } }
}

extension ScriptedServer {
  /// Runs `script` when a request has arrived whole, or with `readsBodies` off, when its headers have.
  public static func http2(
    readsBodies: Bool = true, _ script: @escaping @Sendable (_ stream: Int, _ connection: Int, Peer) -> Void
  ) throws -> ScriptedServer {
    try raw { peer, connection in peer.serveHTTP2(readsBodies: readsBodies) { script($0, connection, peer) } }
  }
}

extension Peer {
  func serveHTTP2(readsBodies: Bool, _ script: (_ stream: Int) -> Void) {
    func number(_ bytes: Data) -> Int { bytes.reduce(0) { $0 << 8 | Int($1) } }
    _ = read(24)
    write(Frame.make(type: 4, stream: 0, []))
    while isOpen, let head = read(9), let payload = read(number(head[..<3])) {
      let (type, hasFirstFlag) = (head[3], head[4] & 1 == 1)
      if type == 4 && !hasFirstFlag { write(Frame.make(type: 4, flags: 1, stream: 0, [])) }
      for start in stride(from: 0, to: type == 4 ? payload.count : 0, by: 6) where payload[start + 1] == 4 {
        firstStreamWindow = number(payload[start + 2..<start + 6])
      }
      // The connection's window comes back, so that one upload cannot block the next.
      if type == 0 && number(head[..<3]) > 0 {
        write(Frame.make(type: 8, stream: 0, [0] + head[..<3]))
      }
      if readsBodies ? type <= 1 && hasFirstFlag : type == 1 {
        script(number(head[5...]))
      }
    }
  }
}
