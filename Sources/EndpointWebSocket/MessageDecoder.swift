import EndpointCore
import Foundation

/// Turns what the parser found into what the reader gets. It runs on the reader's task, as inflating takes time.
package struct MessageDecoder {
  private let maxMessageBytes: Int
  private let keepsContext: Bool
  /// It takes 40 KiB, so it is made when it is needed.
  private var inflater: MessageInflater?

  package init(maxMessageBytes: Int, compression: CompressionTerms?) {
    self.maxMessageBytes = maxMessageBytes
    keepsContext = compression?.serverKeepsContext == true
  }

  package mutating func decode(_ message: WireMessage) throws(WebSocketFault) -> WebSocketConnection.Message {
    var payload = message.payload
    if message.isCompressed {
      let current = if let inflater { inflater } else { try MessageInflater() }
      if keepsContext { inflater = current }
      payload = try current.inflate(payload, limit: maxMessageBytes)
      guard message.isText else { return .binary(payload) }
      guard let text = String(validating: payload, as: UTF8.self) else { throw .invalidText }
      return .text(text)
    }
    return message.isText
      ? .text(payload.withUnsafeBytes { String(decoding: $0, as: UTF8.self) }) : .binary(payload)
  }
}
