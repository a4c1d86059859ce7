import Endpoint
import TestSupport
import TestTraits
import Testing

/// The failures that loopback can produce. NamespaceTests has the rest.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ClassificationTests {
  @Test func refused() async throws {
    let error = try await expectFailure(.notResponding, raw(at: try ScriptedServer.deadURL(), method: .post))
    #expect(
      error.curlCode == 7 && !error.requestWasSent && error.metrics != nil
        && !error.description.contains("unknown"))
  }

  @Test(arguments: [false, true]) func resetOrEmptyReplyBeforeHeaders(resets: Bool) async throws {
    let server = try ScriptedServer { _, peer in if resets { peer.reset() } else { peer.close() } }
    let error = try await expectFailure(.notResponding, raw(at: server.url))
    #expect(error.curlCode == (resets ? 56 : 52) && error.requestWasSent)
  }

  @Test(arguments: [
    "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    "HTTP/1.1 200 OK\r\nX-A: 1\r\n", "HTTP/1.1 200 OK\r\nContent-Ty", "HTTP/1.1 200 OK\r\n",
  ])
  func aResponseCutShortIsInterrupted(reply: String) async throws {
    let closing = try ScriptedServer.replying(reply)
    let resetting = try ScriptedServer { _, peer in
      peer.write(reply)
      peer.pause(0.05)
      peer.reset()
    }
    for server in [closing, resetting] {
      #expect(try await expectFailure(.interrupted, raw(at: server.url)).requestWasSent)
    }
  }

  @Test(arguments: [
    "SSH-2.0-OpenSSH_9.2\r\n", "HTTP/1.1 abc OK\r\n\r\n", "HTTP/1.1 101 Switching\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip",
  ])
  func aReplyThatIsNotHTTPIsInvalid(reply: String) async throws {
    let server = try ScriptedServer.replying(reply)
    try await expectFailure(.invalidResponse, raw(at: server.url))
  }

  @Test func aCloseDelimitedBodyIsTakenAsWhole() async throws {
    let server = try ScriptedServer.replying("HTTP/1.0 200 OK\r\n\r\nall")
    let response = try await client(server.url).response(raw())
    #expect(response.payload.text == "all" && response.metrics.httpVersion == .http1_0)
  }

  enum HTTP2Fault: CaseIterable { case reset, refusal, goAway, resetAfterStatus }

  @Test(arguments: HTTP2Fault.allCases) func http2Faults(fault: HTTP2Fault) async throws {
    let server = try ScriptedServer.http2 { stream, _, peer in
      switch fault {
      case .reset: peer.write(Frame.reset(stream, .internalError))
      case .refusal: peer.write(Frame.reset(stream, .refusedStream))
      case .goAway:
        peer.write(Frame.goAway(after: stream, .internalError))
        peer.close()
      case .resetAfterStatus:
        peer.write(Frame.ok(stream) + Frame.data(stream, "ab"))
        peer.pause(0.1)
        peer.write(Frame.reset(stream, .internalError))
      }
    }
    try await expectFailure(
      fault == .resetAfterStatus ? .interrupted : .notResponding,
      raw(at: server.url, .init(connection: .init(httpVersion: .cleartextHTTP2))))
  }

  @Test(arguments: [NetworkState.up, .noInterface, .noRoute], [false, true])
  func onlyARemoteTargetIsEverUnreachable(network: NetworkState, isLocal: Bool) {
    func kind(_ cause: FailureFacts.Cause, _ stage: PhaseClock.Stage) -> TransportError.Kind {
      var facts = FailureFacts(cause, stage: stage)
      (facts.network, facts.isLocal) = (network, isLocal)
      return FailureClassifier.classify(facts).kind
    }
    let silence: TransportError.Kind = network == .up || isLocal ? .notResponding : .unreachable
    #expect(
      kind(.curl(7, detail: ""), .connecting) == silence && kind(.curl(6, detail: ""), .resolving) == silence)
    #expect(
      kind(.timeout(.idle, limit: 1), .receiving) == silence
        && kind(.curl(18, detail: ""), .receiving) == .interrupted)
    #expect(
      kind(.timeout(.queue, limit: 1), .queued) == .resources
        && kind(.curl(60, detail: ""), .handshaking) == .tls)
  }

  @Test(arguments: [
    "getpeername() failed with errno 107: Transport endpoint is not connected",
    "Send failure: No route to host",
    "Recv failure: Software caused connection abort",
  ]) func aSocketThatFailsInTheHandshakeIsNotResponding(detail: String) {
    #expect(
      FailureClassifier.classify(FailureFacts(.curl(35, detail: detail), stage: .handshaking)).kind
        == .notResponding)
  }
}
