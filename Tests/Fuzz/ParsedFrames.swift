import EndpointTransport
import Foundation

/// All that a WebSocket's reader would get from these bytes, with compression agreed on.
package struct ParsedFrames: Equatable {
  package private(set) var messages: [WebSocketConnection.Message] = []
  package private(set) var controls: [FrameParser.Event] = []
  /// The close code of the fault that ended it.
  package private(set) var fault: Int?

  package init(_ chunks: [Data], limit: Int = 1 << 20, allowsCompression: Bool = true) {
    var parser = FrameParser(maxMessageBytes: limit, allowsCompression: allowsCompression)
    var decoder = MessageDecoder(
      maxMessageBytes: limit, compression: CompressionTerms(answer: "permessage-deflate"))
    do {
      for chunk in chunks {
        try chunk.withUnsafeBytes { bytes in
          var rest = bytes
          while let event = try parser.next(from: &rest) {
            if case .message(let message) = event {
              messages.append(try decoder.decode(message))
            } else {
              controls.append(event)
            }
          }
        }
      }
    } catch {
      fault = (error as? WebSocketFault)?.code ?? -1
    }
  }

  var sizes: [Int] {
    messages.map {
      switch $0 {
      case .text(let text): text.utf8.count
      case .binary(let data): data.count
      }
    }
  }
}
