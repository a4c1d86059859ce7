import EndpointCore
import Foundation

/// A frame's kind (RFC 6455 §5.2).
enum FrameOpcode: UInt8 {
  case continuation = 0
  case text = 1
  case binary = 2
  case close = 8
  case ping = 9
  case pong = 10

  var isControl: Bool { rawValue >= 8 }
}

/// The flags in a frame's first two bytes.
enum FrameBits {
  static var final: UInt8 { 0x80 }
  static var compressed: UInt8 { 0x40 }
  static var reserved: UInt8 { 0x70 }
  static var opcode: UInt8 { 0x0F }
  static var masked: UInt8 { 0x80 }
  static var length: UInt8 { 0x7F }
  static var maxControlBytes: Int { 125 }
}

/// A reason to fail a WebSocket, with the close code that tells the server.
package struct WebSocketFault: Error, Equatable {
  package let code: Int
  /// It quotes nothing of the server's.
  let cause: String

  static func protocolError(_ cause: String) -> WebSocketFault { WebSocketFault(code: 1002, cause: cause) }
  static func invalidData(_ cause: String) -> WebSocketFault { WebSocketFault(code: 1007, cause: cause) }
  static var invalidText: WebSocketFault { invalidData("a text message is not valid UTF-8") }
  static var outOfMemory: WebSocketFault {
    WebSocketFault(code: 1011, cause: "there is no memory to inflate a message")
  }

  static func tooLarge(limit: Int) -> WebSocketFault {
    WebSocketFault(code: 1009, cause: "a message is over \(limit) bytes")
  }

  var error: TransportError {
    let message = "closed the WebSocket with \(code): \(cause)"
    return switch code {
    case 1009: TransportError(kind: .tooLarge, message: message + ". Raise maxMessageBytes.")
    case 1011: TransportError(kind: .resources, message: message)
    default: TransportError(kind: .invalidResponse, message: message)
    }
  }
}
