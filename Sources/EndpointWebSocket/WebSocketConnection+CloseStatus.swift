import EndpointCore
import Foundation

extension WebSocketConnection {
  /// What a close frame says (RFC 6455 §7.4).
  public struct CloseStatus: Hashable, Sendable {
    /// Such as 1000 for a normal end. It is 1005 if the frame had no code.
    public let code: Int
    /// The text after the code, as it came.
    public let reason: String

    /// Makes one, to compare with.
    public init(code: Int, reason: String = "") {
      self.code = code
      self.reason = reason
    }
  }
}

extension WebSocketConnection.CloseStatus {
  private static let absentCode: Int = 1005
  private static let maxReasonBytes: Int = FrameBits.maxControlBytes - 2
  private static let meanings: [Int: String] = [
    1000: "normal", 1001: "going away", 1002: "protocol error", 1003: "unsupported data",
    1007: "invalid data",
    1008: "policy violation", 1009: "message too big", 1010: "missing extension", 1011: "internal error",
    1012: "restarting", 1013: "try again later", 1014: "bad gateway",
  ]

  private static func mayBeSent(_ code: Int) -> Bool { meanings[code] != nil || (3000...4999).contains(code) }

  init(payload: Data) throws(WebSocketFault) {
    guard payload.count != 1 else { throw .protocolError("a close frame has half a code") }
    code = payload.isEmpty ? Self.absentCode : payload.prefix(2).reduce(0) { $0 << 8 | Int($1) }
    guard payload.isEmpty || Self.mayBeSent(code) else {
      throw .protocolError("a close frame has the illegal code \(code)")
    }
    guard let text = String(validating: payload.dropFirst(2), as: UTF8.self) else {
      throw .invalidData("a close frame's reason is not valid UTF-8")
    }
    reason = text
  }

  var payload: Data {
    code == Self.absentCode
      ? Data() : Data([UInt8(code >> 8), UInt8(code & 0xFF)] + reason.utf8.prefix(Self.maxReasonBytes))
  }

  /// Whether the reader just ends, without an error.
  var isOrderly: Bool { code == 1000 || code == 1001 || code == Self.absentCode }

  var codeWithMeaning: String {
    code == Self.absentCode ? "no code" : "\(code)" + (Self.meanings[code].map { " (\($0))" } ?? "")
  }

  func validate() throws(TransportError) {
    guard Self.mayBeSent(code) else {
      throw .invalidRequest(
        "\(code) cannot be sent as a close code. Use 1000 to 1003, 1007 to 1014, or 3000 to 4999.")
    }
    guard reason.utf8.count <= Self.maxReasonBytes else {
      throw .invalidRequest(
        "a close reason may have \(Self.maxReasonBytes) bytes, and this has \(reason.utf8.count)")
    }
  }
}
