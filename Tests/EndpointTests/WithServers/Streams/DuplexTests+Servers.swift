import Endpoint
import EndpointCurlEngine
import ServerSupport
import TestSupport
import Testing

extension DuplexTests {
  func open(
    _ isHTTP2: Bool, sending source: AsyncStream<Data>, idle: Double = 20,
    _ script: @escaping @Sendable (DuplexPeer) -> Void
  ) async throws -> Exchange {
    let serve: @Sendable (DuplexPeer) -> Void = { wire in
      wire.sendHead()
      script(wire)
      wire.peer.hang()
    }
    let server =
      isHTTP2
      ? try ScriptedServer.http2(readsBodies: false) { stream, _, peer in
        serve(DuplexPeer(peer, stream: stream))
      }
      : try ScriptedServer(readsBodies: false) { _, peer in serve(DuplexPeer(peer, stream: nil)) }
    let controller = client(
      isHTTP2 ? server.http2URL : server.url, Fixtures.trusting.with { $0.timeouts.idle = .seconds(idle) })
    return Exchange(
      server: server, controller: controller,
      response: try await controller.stream("", method: .post, body: .stream(source)))
  }

  @Test(arguments: [false, true]) func eachQuestionIsAnsweredBeforeTheNextIsAsked(isHTTP2: Bool) async throws
  {
    let (source, questions) = AsyncStream<Data>.makeStream()
    let exchange = try await open(isHTTP2, sending: source) { wire in
      while let question = wire.receive() { wire.send(question.text.uppercased()) }
      wire.end()
    }
    defer { exchange.server.stop() }
    var answers = exchange.response.lines.makeAsyncIterator()
    for number in 1...50 {
      questions.yield("q\(number)\n".bytes)
      #expect(try await answers.next() == "Q\(number)")
    }
    questions.finish()
    #expect(try await answers.next() == nil)
  }

  @Test(arguments: [false, true]) func aSourceWithNothingToSayIsNotIdleWhileTheResponseFlows(isHTTP2: Bool)
    async throws
  {
    let (source, questions) = AsyncStream<Data>.makeStream()
    let exchange = try await open(isHTTP2, sending: source, idle: 0.6) { wire in
      for _ in 1...30 where wire.send("tick\n") { wire.peer.pause(0.05) }
      while wire.receive() != nil {}
      wire.end()
    }
    defer { exchange.server.stop() }
    var count = 0
    for try await _ in exchange.response.lines {
      count += 1
      if count == 30 { questions.finish() }
    }
    #expect(count == 30)
  }

  @Test(arguments: [false, true]) func aFlowingResponseDoesNotHideAStalledUpload(isHTTP2: Bool) async throws {
    let exchange = try await open(isHTTP2, sending: AsyncStream { Data(count: 1 << 16) }, idle: 0.6) { wire in
      for _ in 1...200 where wire.send("tick\n") { wire.peer.pause(0.05) }
      wire.peer.reset()
    }
    defer { exchange.server.stop() }
    let error = try await failure { try await exchange.response.all() }
    #expect(error.kind == .notResponding)
    #expect(error.timeout == .idle)
    #expect(error.message.contains("took no more of the request's body"))
  }

  @Test(arguments: [false, true]) func aFlowingUploadDoesNotHideASilentResponse(isHTTP2: Bool) async throws {
    let exchange = try await open(isHTTP2, sending: heartbeats(200), idle: 0.6) { wire in
      wire.send("tick\n")
      while wire.receive() != nil {}
      wire.end()
    }
    defer { exchange.server.stop() }
    let error = try await failure { try await exchange.response.all() }
    #expect(error.kind == .notResponding)
    #expect(error.timeout == .idle)
    #expect(error.message.contains("response"))
  }

  @Test(arguments: [false, true]) func theBodyMayWaitForTheUploadsEnd(isHTTP2: Bool) async throws {
    let exchange = try await open(isHTTP2, sending: heartbeats(30), idle: 0.6) { wire in
      while wire.receive() != nil {}
      wire.send("stored")
      wire.end()
    }
    defer { exchange.server.stop() }
    #expect(try await exchange.response.lines.all() == ["stored"])
  }

  @Test(arguments: [false, true]) func whenOnlyTheSourceIsAwaitedTheServerIsNotBlamed(isHTTP2: Bool)
    async throws
  {
    let (source, questions) = AsyncStream<Data>.makeStream()
    let exchange = try await open(isHTTP2, sending: source, idle: 0.4) { _ in }
    defer { exchange.server.stop() }
    let error = try await failure { try await exchange.response.all() }
    questions.finish()
    #expect(error.kind == .interrupted)
    #expect(error.message.contains("the upload's source"))
  }

  @Test(arguments: [false, true]) func theUploadGoesOnWhileTheReaderIsBehind(isHTTP2: Bool) async throws {
    let (written, received) = (Shared(0), Shared(0))
    let piece = String(repeating: "x", count: 1 << 14)
    let exchange = try await open(isHTTP2, sending: heartbeats(200, every: 0.005, size: 1000)) { wire in
      // It writes only what the client has room for, and reads in between.
      func writeWhatFits() {
        while written.value < 8000, wire.hasRoom(for: piece.count), wire.send(piece) { written.increment() }
      }
      while let beats = wire.receive() {
        received.update { $0 += beats.count }

        writeWhatFits()
      }
      while written.value < 8000, wire.awaitRoom(for: piece.count), wire.send(piece) { written.increment() }
      wire.end()
    }
    defer { exchange.server.stop() }
    // Over HTTP/2 only the server's window is sure to go out, and on some libcurls not even that. See docs/reference/libcurl.md.
    if isHTTP2 && CurlLibrary.version.pausesBothDirections {
      try await pause(1.5)
    } else {
      try await eventually { received.value >= (isHTTP2 ? 60_000 : 200_000) }
    }
    #expect(written.value < 3000)
    var count = 0
    for try await chunk in exchange.response { count += chunk.count }
    #expect(count == 8000 << 14)
    #expect(received.value == 200_000)
  }

  /// The large pieces use up an HTTP/2 server's window.
  @Test(arguments: [false, true], [4, 30_000])
  func anUploadWhoseReaderIsBehindUsesNoCPU(isHTTP2: Bool, size: Int) async {
    await #expect(processExitsWith: .success) { [isHTTP2 = isHTTP2 as Bool, size = size as Int] in
      let tests = DuplexTests()
      let piece = String(repeating: "x", count: 1 << 14)
      let source = tests.heartbeats(12, every: 0.1, size: size)
      let exchange = try await tests.open(isHTTP2, sending: source) { wire in
        for _ in 1...200 where wire.awaitRoom(for: piece.count) { wire.send(piece) }
        while wire.receive() != nil {}
        wire.end()
      }
      defer { exchange.server.stop() }
      try await pause(0.5)
      let before = clock()
      try await pause(0.5)
      #expect(clock() - before < 50_000 || ThisProcess.isSanitized)
      #expect(try await exchange.response.reduce(0) { $0 + $1.count } == 200 << 14)
    }
  }

  /// After the small piece it waits for its source, and after the large one for an HTTP/2 server's window.
  @Test(arguments: [false, true], [4, 200_000])
  func anUploadThatWaitsUsesNoCPU(isHTTP2: Bool, size: Int) async {
    await #expect(processExitsWith: .success) { [isHTTP2 = isHTTP2 as Bool, size = size as Int] in
      let (source, pieces) = AsyncStream<Data>.makeStream()
      // The server stays silent at first, as any frame of its would make curl tidy up.
      let exchange = try await DuplexTests().open(isHTTP2, sending: source) { wire in
        wire.peer.pause(1)
        var count = 0
        while let piece = wire.receive() { count += piece.count }
        wire.send("\(count)")
        wire.end()
      }
      defer { exchange.server.stop() }
      try await pause(0.1)
      pieces.yield(Data(count: size))
      try await pause(0.1)
      let before = clock()
      try await pause(0.5)
      #expect(clock() - before < 50_000 || ThisProcess.isSanitized)
      pieces.yield(Data(count: size))
      pieces.finish()
      #expect(try await exchange.response.lines.all() == ["\(2 * size)"])
    }
  }
}
