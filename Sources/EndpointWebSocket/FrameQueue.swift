import EndpointCore
import Foundation

/// Decides which frame goes out next: control frames before messages, and the close frame after all others.
struct FrameQueue {
  private static let refillBytes: Int = 128 << 10
  /// A server that pings without reading gets answers to its latest pings (RFC 6455 §5.5.3).
  private static let maxWaitingPongs: Int = 256

  private var writer: FrameWriter
  private var cursor: OutboxCursor = OutboxCursor()
  private var pongs: FIFO<Data> = FIFO()
  private var wantsPing: Bool = false
  private var closeStatus: WebSocketConnection.CloseStatus?
  private(set) var hasFramedClose: Bool = false

  init(writer: FrameWriter) { self.writer = writer }

  var isClosing: Bool { closeStatus != nil }

  mutating func addPing() { wantsPing = true }

  mutating func addPong(_ payload: Data) {
    if pongs.count == Self.maxWaitingPongs { _ = pongs.popFirst() }
    pongs.append(payload)
  }

  /// The outbox must take no more messages. The first status stands.
  mutating func addClose(_ status: WebSocketConnection.CloseStatus) { closeStatus = closeStatus ?? status }

  mutating func refill(_ output: inout [UInt8], from outbox: Outbox) {
    while output.count < Self.refillBytes && !hasFramedClose {
      if !writer.isInFrame {
        while let payload = pongs.popFirst() { writer.append(control: .pong, payload: payload, to: &output) }
        if exchange(&wantsPing, with: false) { writer.append(control: .ping, payload: Data(), to: &output) }
      }
      if !writer.isInMessage {
        guard let message = cursor.next(from: outbox) else { return appendClose(to: &output) }
        writer.start(message)
      }
      writer.continueMessage(into: &output, limit: Self.refillBytes)
    }
  }

  private mutating func appendClose(to output: inout [UInt8]) {
    guard let closeStatus else { return }
    writer.append(control: .close, payload: closeStatus.payload, to: &output)
    hasFramedClose = true
  }
}
