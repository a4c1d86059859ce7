internal import CCurl
import EndpointCore
import Foundation

/// Taking the response from curl, into memory or a pipe.
extension Transfer {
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
    var plan = settings.bodyRules.plan(for: request, status: status, headers: hop.head.headers)
    if hop.head.hasContentEncoding && settings.decompresses && !hop.head.headers.contentCodings.isEmpty {
      plan = plan.beforeDecoding
    }
    hop.plan = plan
    if plan.isStreamed {
      openPipe()
    } else {
      hop.collector = BodyCollector(plan, announcedLength: hop.head.contentLength)
    }
  }

  private func openPipe() {
    // A load into memory may share its connection, and so must never pause. Its plan bounds it.
    let pipe = BodyPipe(
      capacity: request.isDeliveredInMemory ? .max : request.context.isDownload ? 448 << 10 : 256 << 10,
      onDrain: { self.loop.submit(.resume(self)) },
      onAbandon: { self.loop.submit(.cancel(self)) })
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
    // Curl passes a cut-off header line on as if it were the body.
    guard let plan = hop.plan else { return bytes.count }
    do {
      guard try hop.collector?.append(bytes) != false else {
        hop.bytesReceived = plan.limit
        return truncate()
      }
    } catch {
      return refuse(error)
    }
    if let pipe {
      guard total <= plan.limit else { return refuse(plan.tooLarge) }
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

  private func refuse(_ error: TransportError) -> Int {
    hop.failure = error
    return EP_WRITE_ERROR
  }
}
