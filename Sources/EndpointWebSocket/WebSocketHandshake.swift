import EndpointCore
import Foundation

/// The opening request's headers, and the checks of the 101 (RFC 6455 §4.1).
package enum WebSocketHandshake {
  /// What the two sides agreed on.
  struct Terms: Equatable {
    var subprotocol: String?
    var compression: CompressionTerms?
  }

  static let keyHeader: String = "Sec-WebSocket-Key"
  private static let protocolHeader: String = "Sec-WebSocket-Protocol"
  private static let extensionsHeader: String = "Sec-WebSocket-Extensions"

  static func makeKey() -> String {
    [UInt64.random(in: .min ... .max), UInt64.random(in: .min ... .max)].withUnsafeBytes {
      Data($0).base64EncodedString()
    }
  }

  /// The `Sec-WebSocket-Accept` that answers a key.
  package static func acceptance(of key: String) -> String {
    Data(SHA1.digest(of: Array((key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").utf8))).base64EncodedString()
  }

  static func prepare(
    _ request: inout TransportRequest, subprotocols: [String], settings: WebSocketConnection.Settings
  ) throws(TransportError) {
    guard request.method == .get, request.body == nil else {
      throw .invalidRequest("a WebSocket opens with a GET that has no body")
    }
    // One may be a token, so it is not quoted.
    if let index = subprotocols.firstIndex(where: { !$0.isToken }) {
      throw .invalidRequest(
        "subprotocol \(index + 1) is empty, or has a blank, a comma or another illegal character")
    }
    guard request.headers[extensionsHeader] == nil else {
      throw .invalidRequest(
        "\(extensionsHeader) cannot be set. The settings' `compresses` offers the one extension.")
    }
    var seen: Set<String> = []
    let offered = (request.headers.listItems(of: protocolHeader) + subprotocols).filter {
      seen.insert($0).inserted
    }
    try request.askForUpgrade(to: "websocket")
    request.headers[protocolHeader] = offered.isEmpty ? nil : offered.joined(separator: ", ")
    request.headers["Sec-WebSocket-Version"] = "13"
    request.headers[keyHeader] = makeKey()
    request.load.upgradeKey = (keyHeader, { makeKey() })
    if settings.compresses && CompressionTerms.isAvailable {
      request.headers[extensionsHeader] = CompressionTerms.offer
    }
  }

  static func terms(of answer: HeaderFields, to sent: HeaderFields) throws(TransportError) -> Terms {
    guard answer.lists("websocket", in: "Upgrade") else { throw refusal("lacks Upgrade: websocket") }
    guard answer.lists("Upgrade", in: "Connection") else { throw refusal("lacks Connection: Upgrade") }
    guard Set(answer.listItems(of: "Sec-WebSocket-Accept")) == [acceptance(of: sent[keyHeader] ?? "")] else {
      throw refusal("has no Sec-WebSocket-Accept that fits our key. A cache or a proxy may have answered")
    }
    let chosen = answer.listItems(of: protocolHeader)
    guard chosen.count <= 1, chosen.allSatisfy(sent.listItems(of: protocolHeader).contains) else {
      throw refusal(
        chosen.count > 1 ? "names several subprotocols" : "names a subprotocol that was not offered")
    }
    let extensions = answer.listItems(of: extensionsHeader)
    guard let first = extensions.first else { return Terms(subprotocol: chosen.first) }
    guard extensions.count == 1, sent[extensionsHeader] != nil,
      let compression = CompressionTerms(answer: first)
    else {
      throw refusal(
        "names an extension that was not offered so: \(extensions.joined(separator: ", ").printable)")
    }
    return Terms(subprotocol: chosen.first, compression: compression)
  }

  private static func refusal(_ cause: String) -> TransportError {
    TransportError(
      kind: .invalidResponse, message: "the WebSocket was not opened, as the server's 101 \(cause)")
  }
}
