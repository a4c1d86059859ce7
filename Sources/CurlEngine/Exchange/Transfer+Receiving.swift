internal import CCurl
import EndpointCore
import Foundation

/// Taking the response from curl, into memory or a pipe.
extension Transfer {
  private static let defaultBodyLimit: Int = 64 << 20
  /// A redirect's body is not worth more reading than this, just to keep its connection.
  private static let redirectBodyLimit: Int = 64 << 10
  private static let tinyChunkBytes: Int = 256

  /// Returns whether curl should go on.
  func curlDidReceive(headerLine line: UnsafeBufferPointer<UInt8>) -> Bool {
    let wasComplete = hop.head.isComplete
    do {
      try hop.head.take(line, limit: settings.maxHeaderBytes)
      guard hop.head.hasFinalStatus, !wasComplete else { return true }
      if clock.stage != .receiving {
        enter(.receiving)
        // Curl also reads when the loop has not seen the socket stir.
        hop.connection?.noteInput(at: clock.lastActivity, in: loop.admission)
      }
      if hop.head.isComplete { try headDidComplete() }
      return true
    } catch {
      hop.failure = error
      return false
    }
  }

  private func headDidComplete() throws(TransportError) {
    let status = hop.head.status
    metrics.httpVersion = hop.head.version
    if let connection = hop.connection, connection.isHTTP2 == nil, let lane = seat?.lane {
      connection.isHTTP2 = hop.head.version == .http2
      loop.admission.update(lane) { lane.group.noteConnection(isHTTP2: hop.head.version == .http2) }
    }
    if case .produced = body, hop.head.version == .http2 { hop.connection?.hasAnsweredUpload = true }
    if status == 407, !request.url.origin.isSecure, hop.choice?.route.proxy?.speaksHTTP == true {
      throw TransportError(kind: .proxy, message: "the proxy answered 407. Check its credentials.")
    }
    if (300..<400).contains(status),
      let next = try settings.redirects.next(
        after: request, status: status, headers: hop.head.headers, followed: metrics.redirectCount)
    {
      hop.sink = .redirect(next)
    } else if !request.acceptedStatuses.contains(status) {
      let limit = min(
        settings.truncateBodyAt ?? .max, settings.maxBodyBytes ?? .max, TransportResponse.errorBodyLimit)
      hop.sink = .memory(limit: limit, truncates: true)
    } else if !request.isDeliveredInMemory {
      openPipe()
    } else {
      let limit = settings.maxBodyBytes ?? Self.defaultBodyLimit
      let cut = settings.truncateBodyAt.flatMap { $0 <= limit ? $0 : nil }
      hop.sink = .memory(limit: cut ?? limit, truncates: cut != nil)
    }
  }

  private func openPipe() {
    let pipe = BodyPipe(
      capacity: request.download == nil ? 256 << 10 : 448 << 10, onDrain: { self.loop.submit(.resume(self)) },
      onAbandon: { self.loop.submit(.cancel(self)) })
    hop.sink = .pipe(pipe, limit: settings.maxBodyBytes ?? .max)
    updateMetrics(at: .now)
    var response = makeResponse()
    response.stream = TransportBody(reader: BodyReader(pipe))
    (self.pipe, outcome) = (pipe, .success(response))
    wakeLater()
  }

  /// Returns what curl's write callback should.
  func curlDidReceive(body bytes: UnsafeBufferPointer<UInt8>) -> Int {
    if bytes.count < Self.tinyChunkBytes, yieldsAtTinyChunk() { return EP_WRITE_PAUSE }
    let total = hop.bytesReceived + bytes.count
    switch hop.sink {
    case .undecided:
      // Curl passes a cut-off header line on as if it were the body.
      return bytes.count
    case .redirect:
      guard total <= Self.redirectBodyLimit else { return truncate() }
    case .memory(let limit, let truncates):
      let expected = max(Int64(total), hop.head.contentLength ?? 0)
      guard truncates || expected <= limit else { return refuse(over: limit) }
      if hop.bytesReceived == 0, expected > total {
        hop.body.reserveCapacity(Int(min(expected, Int64(limit), 8 << 20)))
      }
      hop.body.append(UnsafeBufferPointer(rebasing: bytes.prefix(limit - hop.bytesReceived)))
      guard total <= limit else {
        hop.bytesReceived = limit
        return truncate()
      }
    case .pipe(let pipe, let limit):
      guard total <= limit else { return refuse(over: limit) }
      guard pipe.offer(bytes) == .taken else {
        clock.setPaused(true, at: .now)
        setSocketPaused(true)
        return EP_WRITE_PAUSE
      }
      wakeLater()
    }
    hop.bytesReceived = total
    if body != nil { keepReadingWhileStarved() }
    hop.easy?.pool.noteProgress()
    clock.noteBytes(bytes.count, at: .now)
    return bytes.count
  }

  /// Curl takes in up to a hundred buffers at a time, which may be a million calls. HTTP/2 has `TLSWatcher`.
  private func yieldsAtTinyChunk() -> Bool {
    guard hop.head.version != .http2 else { return false }
    hop.tinyChunks.spend(1, in: loop.rounds)
    guard hop.tinyChunks.isSpent(in: loop.rounds) else { return false }
    hop.isYielding = true
    loop.submit(.resume(self))
    return true
  }

  /// Holds the socket's input back from a libcurl that would read on while it is paused.
  func setSocketPaused(_ isPaused: Bool) {
    guard CurlLibrary.version.readsWhilePaused, let connection = hop.connection, connection.isHTTP2 != true,
      !connection.isClosed
    else { return }
    hop.easy?.pool.poller.setIgnoresInput(isPaused, on: connection.socket)
  }

  private func truncate() -> Int {
    hop.isTruncated = true
    return EP_WRITE_ERROR
  }

  private func refuse(over limit: Int) -> Int {
    hop.failure = .bodyTooLarge(limit: limit)
    return EP_WRITE_ERROR
  }
}
