internal import CCurl
import EndpointCore

/// Asking for an upgrade over a connection that curl has made, and reading the answer.
extension Transfer {
  /// A refusal stands without its body, and a server that expected to go on may never end that.
  private static let refusalBodyTime: Nanoseconds = 2 * .second

  func beginOpening() {
    // Curl may have taken the connection for an idle one that is dead, before it could tell us of it.
    guard let easy, let connection, !connection.isClosed else { return take(.staleConnection) }
    var sent = request
    sent.headers = takeOutgoingHeaders()
    let head = OpeningRequest.head(of: sent)
    head.withUnsafeBufferPointer { trace?.didSend(head: $0) }
    let upgrading = Upgrading(
      socket: CurlSocket(easy, on: connection), request: head + (request.body?.data ?? .init()))
    self.upgrading = upgrading
    connection.upgradedTransfer = self
    continueOpening(upgrading)
  }

  func continueOpening(_ upgrading: Upgrading) {
    guard let socket = upgrading.socket else { return }
    sendOpening(upgrading, to: socket)
    if !receiving.head.isSwitch {
      switch socket.read(into: loop.scratch) {
      case .nothingYet: break
      case .end(let failure): return openingDidEnd(upgrading, failure: failure)
      case .bytes(let count, let isAll):
        guard takeAnswer(Array(loop.scratch[..<count])[...], upgrading) else { return }
        if !isAll && !receiving.head.isSwitch { loop.submit(.resume(self)) }
      }
    }
    if receiving.head.isSwitch && upgrading.unsent.isEmpty { return handOverChannel(upgrading) }
    socket.watch(reads: !receiving.head.isSwitch, writes: !upgrading.unsent.isEmpty)
  }

  private func sendOpening(_ upgrading: Upgrading, to socket: CurlSocket) {
    while !upgrading.unsent.isEmpty {
      // After a failure the server's answer, or its TLS alert, may still be read.
      let count =
        upgrading.unsent.prefix(256 << 10).withUnsafeBytes { try? socket.write($0) } ?? upgrading.unsent.count
      guard count > 0 else { return }
      upgrading.unsent.removeFirst(count)
    }
    upgrading.unsent = []
  }

  /// Returns whether the hop goes on.
  private func takeAnswer(_ input: ArraySlice<UInt8>, _ upgrading: Upgrading) -> Bool {
    var rest = input
    while !receiving.head.isComplete && !rest.isEmpty {
      let part = rest.firstIndex { $0 == "\n" }.map { rest[...$0] } ?? rest
      rest.removeFirst(part.count)
      upgrading.partialLine += part
      guard takeHeadLine(upgrading, hasNUL: part.contains(0)) else {
        fail(failure ?? .cancelled)
        return false
      }
    }
    guard receiving.head.isComplete else { return true }
    guard !receiving.head.isSwitch else {
      upgrading.earlyInput = Array(rest)
      return true
    }
    return takeRefusalBody(rest, upgrading)
  }

  private func takeHeadLine(_ upgrading: Upgrading, hasNUL: Bool) -> Bool {
    let line = upgrading.partialLine
    let startsRight = !receiving.head.expectsStatusLine || zip(line, "HTTP/1.".utf8).allSatisfy { $0 == $1 }
    guard startsRight, !hasNUL else {
      failure = TransportError(
        kind: .invalidResponse, message: "the answer is not HTTP/1. Check the port, and whether it needs TLS."
      )
      return false
    }
    // The head refuses a line that is over its limit, ended or not.
    guard line.last == UInt8(ascii: "\n") || line.count > min(settings.maxHeaderBytes, ResponseHead.maxBytes)
    else { return true }
    upgrading.partialLine = []
    return line.withUnsafeBufferPointer(curlDidReceive(headerLine:))
  }

  private func takeRefusalBody(_ input: ArraySlice<UInt8>, _ upgrading: Upgrading) -> Bool {
    var framing =
      upgrading.refusalFraming
      ?? BodyFraming(after: receiving.head, isForHeadRequest: request.method == .head)
    if upgrading.refusalFraming == nil {
      upgrading.nextTime = .now + Self.refusalBodyTime
      reschedule()
    }
    var rest = input
    var body: [UInt8] = []
    while let piece = framing.next(from: &rest) { body += piece }
    upgrading.refusalFraming = framing
    let isTaken = body.isEmpty || body.withUnsafeBufferPointer(curlDidReceive(body:)) == body.count
    guard !isTaken || framing.isWhole || framing.isMalformed else { return true }
    concludeRefusal(isWhole: isTaken && framing.isWhole)
    return false
  }

  func concludeRefusal(isWhole: Bool) {
    if !isWhole { receiving.acceptCut() }
    succeed()
  }

  private func openingDidEnd(_ upgrading: Upgrading, failure: TransportError?) {
    if let framing = upgrading.refusalFraming {
      return concludeRefusal(isWhole: framing.endsWithConnection && failure == nil)
    }
    let isSilent = receiving.head.isEmpty && upgrading.partialLine.isEmpty
    let hint = isSilent && !request.origin.isSecure ? " (the port may need wss or https)" : ""
    let code = failure?.curlCode ?? Int((isSilent ? CURLE_GOT_NOTHING : CURLE_RECV_ERROR).rawValue)
    fail(classify(.curl(code, detail: failure?.message ?? "the server closed the connection" + hint)))
  }
}
