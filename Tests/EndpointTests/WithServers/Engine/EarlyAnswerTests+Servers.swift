import Endpoint
import ServerSupport
import TestSupport
import Testing

extension EarlyAnswerTests {
  @Test(arguments: [1, 128]) func smallPostsGetNginxsEarlyAnswers(cap: Int) async throws {
    let transport = CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: cap)
    let wrong = Shared<[String]>()
    try await concurrently(20) { worker in
      let controller = Controller(defaultServerUrl: RealServer.secure.url, transport: transport)
      for round in 0..<150 {
        let path = "echo/\(worker)-\(round)"
        do {
          let text = try await controller.load(raw(path, method: .post, body: Data(count: 100))).text
          if text != "/" + path { wrong.append(text) }
        } catch {
          wrong.append("\(error)")
        }
      }
    }
    #expect(wrong.value.count == 0, "\(wrong.value.prefix(2))")
  }

  @Test(arguments: ["early", "empty"], [false, true]) func aLargeUploadGetsItsEarlyAnswer(
    path: String, isStreamed: Bool
  ) async throws {
    let controllers = [Fixtures.trusting, Fixtures.onlyTrust].map {
      client(RealServer.goAwayAfter100.url, $0.with { $0.timeouts.total = .seconds(10) })
    }
    let body = Data(count: 20 << 20)
    for controller in (0..<5).flatMap({ _ in controllers }) {
      let response = try await controller.response(
        raw(
          path + "/a", method: .post, body: isStreamed ? nil : body,
          upload: isStreamed ? .stream(chunks([body])) : nil))
      #expect(response.payload.text == (path == "early" ? "/early/a" : ""))
      #expect(response.metrics.download < .seconds(5))
    }
  }

  @Test(arguments: [false, true], [false, true]) func anAnswerStandsDespiteTheResetThatFollows(
    hasLength: Bool, isTogether: Bool
  ) async throws {
    let server = try ScriptedServer.http2(readsBodies: false) { stream, _, peer in
      let answer = Frame.ok(stream, length: hasLength ? 5 : nil) + Frame.data(stream, "taken", isLast: true)
      if !isTogether {
        peer.write(answer)
        peer.pause(0.05)
      }
      peer.write((isTogether ? answer : Data()) + Frame.reset(stream, .none))
    }
    let controller = client(server.http2URL, Fixtures.trusting.with { $0.timeouts.total = .seconds(10) })
    // These are the limits that docs/reference/libcurl.md states.
    let version = CurlLibrary.version
    let isLost =
      version.mishandlesEarlyAnswers && (!hasLength || (isTogether && version >= CurlVersion(7, 88)))
    for _ in 0..<3 {
      let post = raw(method: .post, body: Data(count: 1 << 20))
      if isLost {
        #expect(try await failure { try await controller.load(post) }.description.contains(".http1Only"))
      } else {
        #expect(try await controller.load(post).text == "taken")
      }
    }
  }

  @Test(arguments: [false, true], [false, true]) func anUploadThatStallsOrBreaksAfterA2xxIsInterrupted(
    breaks: Bool, isSecure: Bool
  ) async throws {
    let server = try ScriptedServer(readsBodies: false) { _, peer in
      peer.respond(body: "taken".bytes)
      peer.pause(0.1)
      if breaks { peer.reset() } else { peer.freeze() }
    }
    let controller = client(
      isSecure ? server.tlsURL : server.url, Fixtures.onlyTrust.with { $0.timeouts.idle = .milliseconds(400) }
    )
    let put = raw(method: .put, body: Data(count: 100 << 20))
    let error = try await expectFailure(.interrupted, put, by: controller)
    #expect(error.description.contains("answered 200 early"), "\(error)")
    #expect(try await failure { try await controller.stream(put).all() }.kind == .interrupted)
  }

  @Test(arguments: [nil, Frame.Reason.internalError], [false, true]) func soIsOneOverHTTP2(
    reset: Frame.Reason?, hasLength: Bool
  ) async throws {
    let server = try ScriptedServer.http2(readsBodies: false) { stream, _, peer in
      peer.write(Frame.ok(stream, length: hasLength ? 5 : nil) + Frame.data(stream, "taken", isLast: true))
      peer.pause(0.05)
      if let reset { peer.write(Frame.reset(stream, reset)) }
    }
    let controller = client(server.http2URL, Fixtures.trusting.with { $0.timeouts.idle = .milliseconds(400) })
    let error = try await failure { try await controller.load(raw(method: .put, body: Data(count: 8 << 20))) }
    #expect(error.kind == (reset == nil && !hasLength ? .notResponding : .interrupted), "\(error)")
  }

  @Test func soDoesOneUnderTLS() async throws {
    let relay = try ScriptedServer.relay { _ in .secureHTTP1 }
    let controller = client(relay.relayURL, Fixtures.trusting)
    let post = Data(count: 8 << 20)
    for _ in 0..<60 {
      _ = try await controller.visit()
      let error = try await failure(as: Rejected.self) {
        try await controller.load(raw("abrupt/", method: .post, body: post))
      }
      #expect(error.body.text.contains("</html>"))
    }
  }

  @Test(arguments: [1, 10]) func anHTTP2AnswerArrivesWhileTheSourceIsQuiet(frames: Int) async throws {
    let text = String(repeating: "x", count: 16_000)
    let server = try ScriptedServer.http2(readsBodies: false) { stream, _, peer in
      peer.pause(0.05)
      let body = (1...frames).flatMap { Frame.data(stream, text, isLast: $0 == frames) }
      peer.write(Frame.ok(stream, length: frames * text.count) + body)
      peer.pause(0.25)
      peer.write(Frame.reset(stream, .none))
    }
    let controller = client(server.http2URL, Fixtures.trusting.with { $0.timeouts.idle = .seconds(1) })
    let post = raw(method: .post, upload: Self.quietSource)
    // These libcurls do not report the reset while the upload is paused, so nothing shows that the rest was declined.
    guard !CurlLibrary.version.mishandlesEarlyAnswers else {
      try await expectFailure(.interrupted, post, by: controller)
      return
    }
    #expect(try await controller.load(post).count == frames * text.count)
  }

  @Test func aRefusedStreamedPostWasNotSent() async throws {
    let server = try ScriptedServer.http2(readsBodies: false) { stream, _, peer in
      peer.pause(0.05)
      peer.write(Frame.reset(stream, .refusedStream))
    }
    for body in [Self.quietSource, .stream(chunks([Data(count: 100)]))] {
      let controller = client(server.http2URL, Fixtures.trusting.with { $0.timeouts.idle = .seconds(5) })
      let error = try await expectFailure(.notResponding, raw(method: .post, upload: body), by: controller)
      #expect(!error.requestWasSent)
      #expect(error.description.contains("refused"), "\(error)")
    }
  }

  /// By default, an old libcurl meets this server over HTTP/1.1, where it resets the connection.
  @Test func norDoesAResetBeforeTheAnswersEnd() async throws {
    let dying = try ScriptedServer.http2(readsBodies: false) { stream, _, peer in
      peer.write(Frame.ok(stream, length: 2) + Frame.data(stream, "ok") + Frame.reset(stream, .none))
    }
    let resetting = try ScriptedServer(readsBodies: false) { _, peer in
      peer.respond(body: "ok".bytes)
      peer.pause(0.1)
      peer.reset()
    }
    let url = CurlLibrary.version.tracesFrames ? dying.http2URL : resetting.tlsURL
    try await expectFailure(
      .interrupted, raw(at: url, method: .put, body: Data(count: 100 << 20), Fixtures.onlyTrust))
  }
}
