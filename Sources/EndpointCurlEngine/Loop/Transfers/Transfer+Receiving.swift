internal import CCurl
internal import CLinux
import EndpointCore
import Foundation

/// Taking the response from curl, into memory or a pipe.
extension Transfer {
  /// Returns whether curl should go on.
  func curlDidReceive(headerLine line: UnsafeBufferPointer<UInt8>) -> Bool {
    let wasComplete = receiving.head.isComplete
    do {
      trace?.didReceive(headerLine: line)
      try receiving.take(headerLine: line, limit: settings.maxHeaderBytes)
      guard receiving.head.hasFinalStatus, !wasComplete else { return true }
      if clock.stage != .receiving {
        enter(.receiving)
        // Curl also reads when the loop has not seen the socket stir.
        connection?.noteInput(at: clock.lastActivity, in: loop.admission)
      }
      if receiving.head.isComplete { try headDidComplete() }
      return true
    } catch {
      failure = error
      return false
    }
  }

  private func headDidComplete() throws(TransportError) {
    let status = receiving.head.status
    metrics.httpVersion = receiving.head.version
    connection?.spinGuard?.noteProgress()
    if let connection, connection.isHTTP2 == nil, let lane = slot?.lane {
      connection.isHTTP2 = receiving.head.version == .http2
      loop.admission.update(lane) { lane.group.noteConnection(isHTTP2: receiving.head.version == .http2) }
    }
    if sending.isProduced, receiving.head.version == .http2 { connection?.hasAnsweredUpload = true }
    if settings.keepsCookies { loop.cookieJar.take(from: receiving.head.headers, answering: request) }
    if status == 101 { return }
    if status == 407, !isUpgrade, !request.origin.isSecure,
      choice?.route.proxy?.speaksHTTP == true
    {
      throw TransportError(kind: .proxy, message: "the proxy answered 407. Check its credentials.")
    }
    var plan = settings.bodyRules.plan(for: request, status: status, headers: receiving.head.headers)
    if receiving.head.hasContentEncoding && settings.decompresses
      && !receiving.head.headers.contentCodings.isEmpty
    {
      plan = plan.beforeDecoding
    }
    receiving.beginBody(by: plan, into: plan.isStreamed ? makePipe() : nil)
    guard let pipe = receiving.pipe else { return }
    beginDuplexIfSending()
    request.load.download?.files.put(leases.takeShare())
    updateMetrics(at: .now)
    var response = makeResponse()
    response.stream = TransportBody(reader: BodyReader(pipe))
    handOver(.success(response))
  }

  private func makePipe() -> BodyPipe {
    // A load into memory may share its connection, and so must never pause. Its plan bounds it.
    BodyPipe(
      capacity: isDeliveredInMemory ? .max : isDownload ? 448 << 10 : 256 << 10,
      onDrain: { self.loop.submit(.resume(self)) },
      onAbandon: { self.loop.submit($0.cause == .readerLeft ? .discardRest(self) : .cancel(self)) })
  }

  /// A reader often leaves at a last event, just before the body's end. Reading on for a moment saves the connection.
  func discardRest() {
    guard isRunning, !isDeliveredInMemory, !isDownload, !isUploadUnfinished else {
      return cancel()
    }
    receiving.beginDiscarding(at: .now)
    reschedule()
    resume()
  }

  /// Returns what curl's write callback should.
  func curlDidReceive(body bytes: UnsafeBufferPointer<UInt8>) -> Int {
    let verdict: Receiving.Verdict
    do {
      verdict = try receiving.take(body: bytes, in: loop.rounds)
    } catch {
      failure = error
      return EP_WRITE_ERROR
    }
    switch verdict {
    case .cut:
      trace?.didReceive(body: UnsafeRawBufferPointer(bytes))
      return EP_WRITE_ERROR
    case .yields:
      loop.submit(.resume(self))
      return EP_WRITE_PAUSE
    case .full:
      clock.setPaused(true, at: .now)
      setSocketPaused(true)
      return EP_WRITE_PAUSE
    case .taken:
      trace?.didReceive(body: UnsafeRawBufferPointer(bytes))
      if receiving.pipe != nil { wakeLater() }
      if sending.isProduced { keepReadingWhileStarved() }
      easy?.pool.noteProgress()
      connection?.spinGuard?.noteProgress()
      clock.noteBytes(bytes.count, at: .now)
      clock.duplex?.noteMoving(.response, at: clock.lastActivity)
      return bytes.count
    }
  }

  /// Holds the socket's input back from a libcurl that would read on while it is paused.
  func setSocketPaused(_ isPaused: Bool) {
    guard CurlLibrary.version.readsWhilePaused, let connection, connection.isHTTP2 != true,
      !connection.isClosed
    else { return }
    easy?.pool.poller.ignore(isPaused ? EPOLLIN.rawValue : 0, on: connection.socket)
  }
}
