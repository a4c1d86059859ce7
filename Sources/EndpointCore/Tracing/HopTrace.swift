/// Gathers what one hop puts on the wire and takes from it, and hands each whole piece to the load's trace.
///
/// It only copies bytes, as the event loop calls it. `TracedHop` makes the text.
package final class HopTrace {
  private struct BodyStart {
    var bytes: [UInt8] = []
    var isWritten: Bool = false
  }

  /// Beyond what is shown, so that a secret which starts there is recognized, and a compressed block is whole.
  private static let spareBodyBytes: Int = 4096
  private let trace: LoadTrace
  private var hop: TracedHop
  private var sentHead: [UInt8] = []
  private var receivedHead: [UInt8] = []
  private var sentBody: BodyStart = BodyStart()
  private var receivedBody: BodyStart = BodyStart()

  /// Nil unless the load is traced.
  package static func make(for request: TransportRequest) -> HopTrace? {
    request.trace.map { HopTrace(request, in: $0) }
  }

  private init(_ request: TransportRequest, in trace: LoadTrace) {
    self.trace = trace
    hop = TracedHop(request: request.withoutLoad, options: trace.options)
  }

  package func note(_ text: String) { trace.note(text) }

  /// Any part of the request's head.
  package func didSend(head bytes: UnsafeBufferPointer<UInt8>) {
    sentHead += bytes
    guard sentHead.suffix(4).elementsEqual("\r\n\r\n".utf8) else { return }
    writeSentHead()
    sentBody = BodyStart()
    hop.request.body?.data?.withUnsafeBytes { take($0, into: &sentBody, mark: .sent) }
    if hop.request.body?.isStreamed == false { write(&sentBody, mark: .sent) }
  }

  package func didSend(body bytes: UnsafeRawBufferPointer) { take(bytes, into: &sentBody, mark: .sent) }

  /// One line of a head or of the trailers.
  package func didReceive(headerLine line: UnsafeBufferPointer<UInt8>) {
    write(&sentBody, mark: .sent)
    write(&receivedBody, mark: .received)
    receivedHead += line
    if line.allSatisfy({ $0 == "\r" || $0 == "\n" }) { writeReceivedHead() }
  }

  package func didReceive(body bytes: UnsafeRawBufferPointer) {
    take(bytes, into: &receivedBody, mark: .received)
  }

  /// Writes what is left, such as a head that was cut off.
  package func finish() {
    writeSentHead()
    write(&sentBody, mark: .sent)
    write(&receivedBody, mark: .received)
    writeReceivedHead()
  }

  private func writeSentHead() {
    guard !sentHead.isEmpty else { return }
    hop.sentHead = exchange(&sentHead, with: [])
    trace.write(.sent) { [hop] in hop.sentLines }
  }

  private func writeReceivedHead() {
    guard !receivedHead.isEmpty else { return }
    hop.receivedHead = exchange(&receivedHead, with: [])
    trace.write(.received) { [hop] in hop.receivedLines }
  }

  private func take(_ bytes: UnsafeRawBufferPointer, into body: inout BodyStart, mark: LoadTrace.Mark) {
    guard trace.options.shownBodyBytes > 0, !body.isWritten else { return }
    let limit = trace.options.shownBodyBytes + Self.spareBodyBytes
    body.bytes += bytes.prefix(limit - body.bytes.count)
    if body.bytes.count == limit { write(&body, mark: mark) }
  }

  private func write(_ body: inout BodyStart, mark: LoadTrace.Mark) {
    guard !body.bytes.isEmpty else { return }
    trace.write(mark) { [hop, bytes = body.bytes] in [hop.line(ofBody: bytes, isSent: mark == .sent)] }
    body = BodyStart(isWritten: true)
  }
}
