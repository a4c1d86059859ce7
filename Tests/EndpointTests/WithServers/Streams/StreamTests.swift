import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct StreamTests {
  let controller = client(nil, Fixtures.trusting)

  func open(_ text: String, type: String = "text/plain") async throws -> ResponseStream {
    let isAnswered = Shared(false)
    let server = try ScriptedServer { _, peer in
      peer.respond(200, ["Content-Type": type], json: text)
      isAnswered.value = true
    }
    let stream = try await controller.stream(Endpoint<Data>(serverUrl: server.url))
    // The server has to outlast its answer.
    try await eventually { isAnswered.value && server.requests.count == 1 }
    return stream
  }

  @Test func aStreamOpensOnItsHeadersAndYieldsAsBytesCome() async throws {
    let gate = DispatchSemaphore(value: 0)
    let server = try ScriptedServer { _, peer in
      peer.writeHead(200, ["X-Id": "7"])
      for piece in ["one\n", "two", ""] {
        gate.wait()
        peer.writeChunk(piece.bytes)
      }
    }
    let stream = try await controller.stream(raw(at: server.url))
    #expect(stream.statusCode == 200 && stream.headers["x-id"] == "7")
    var lines = stream.lines.makeAsyncIterator()
    gate.signal()
    #expect(try await lines.next() == "one")
    _ = (gate.signal(), gate.signal())
    #expect(try await [lines.next(), lines.next(), lines.next()] == ["two", nil, nil])
  }

  @Test func aBadStatusOrTypeThrowsWithItsBody() async throws {
    let (locked, html) = (
      try ScriptedServer.json(#"{"error":"who"}"#, status: 401),
      try ScriptedServer.json("<p>", headers: ["Content-Type": "text/html"])
    )
    let recorder = EventRecorder(controller)
    #expect(
      try await failure(as: Rejected.self) { try await controller.stream(raw(at: locked.url)) }.serverError?
        .error == "who")
    #expect(
      try await failure(as: Rejected.self) {
        try await controller.stream(Endpoint<Data>(serverUrl: html.url, mimeTypes: ["text/csv"]))
      }.body.text == "<p>")
    #expect(
      try await failure { try await controller.stream(raw(at: html.url)).serverSentEvents.all() }.kind
        == .invalidResponse)
    #expect(recorder.kinds == [.unauthorized])
  }

  @Test(arguments: [false, true], [false, true]) func aCutStreamThrowsAfterWhatCame(
    stalls: Bool, overHTTP2: Bool
  ) async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead()
      peer.writeChunk("whole\nhal".bytes)
      peer.pause(0.05)
      if stalls { peer.hang() } else { peer.close() }
    }
    let recorder = EventRecorder(controller)
    let stream = try await controller.stream(
      raw(
        at: overHTTP2 ? server.secureURL : server.url,
        .init(timeouts: Timeouts(idle: .milliseconds(stalls ? 300 : 9000)))))
    var seen: [String] = []
    let error = try await failure { for try await line in stream.lines { seen.append(line) } }
    #expect(seen == ["whole"] && error.kind == (stalls ? .notResponding : .interrupted) && error.url != nil)
    #expect(recorder.kinds == (stalls ? [.notResponding] : []))
  }

  @Test(arguments: [RealServer.plain, .secure]) func aSlowReaderPausesOnlyItsOwnTransfer(server: RealServer)
    async throws
  {
    let path = try Fixtures.publish(Data())
    truncate(Fixtures.served(path).path, 200 << 20)
    _ = try await controller.visit(at: server.url)
    let growth = try await ThisProcess.peakGrowth {
      let stream = try await controller.stream(
        raw(path, at: server.url, .init(timeouts: Timeouts(idle: .milliseconds(1500)))))
      for _ in 0..<180 {
        _ = try await controller.visit(at: server.url)
        try await pause(0.01)
      }
      #expect(try await stream.reduce(0) { $0 + $1.count } == 200 << 20)
    }
    #expect(growth < 16 || ThisProcess.isSanitized)
  }

  @Test(arguments: [RealServer.plain, .secure], ["", "gzip/"]) func pausingLosesNoByte(
    server: RealServer, prefix: String
  ) async throws {
    let body = SeededRandom.bytes(2_000_000) + Data(count: 6_000_001)
    var received = Data()
    for try await chunk in try await controller.stream(raw(prefix + Fixtures.publish(body), at: server.url)) {
      received += chunk
      try await pause(0.002)
    }
    #expect(received == body)
  }

  @Test(arguments: [false, true]) func droppingAStreamEndsThatTransferAlone(overHTTP2: Bool) async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead()
      while peer.writeChunk("tick\n".bytes) { peer.pause(0.005) }
    }
    let endpoint = raw(at: overHTTP2 ? server.secureURL : server.url)
    let kept = try await controller.stream(endpoint)
    _ = try await controller.stream(endpoint).first { _ in true }
    let reader = Task { [stream = try await controller.stream(endpoint)] in try await stream.all() }
    reader.cancel()
    #expect(try await failure { try await reader.value }.kind == .cancelled)
    try await eventually { server.connectionCount == 3 && server.openCount == 1 }
    #expect(try await kept.lines.prefix(30).all().count == 30)
  }

  @Test func jsonLinesAreTypedAndNameABadLine() async throws {
    let lines = try await open("\u{FEFF}{\"id\":1}\r\n\n{\"id\":2}\n{\"id\":\"hush\"}").jsonLines(
      of: Plan.self)
    var seen: [Int] = []
    let error = try await failure { for try await plan in lines { seen.append(plan.id) } }
    #expect(
      seen == [1, 2] && error.description.hasSuffix("cannot decode line 4 as Plan: expected Int at id"))
  }

  @Test func linesAndEventsAreLimited() async throws {
    #expect(try await open("1234\n").lines(maxBytes: 4).all() == ["1234"])
    #expect(try await failure { try await open("12345\n").lines(maxBytes: 4).all() }.kind == .tooLarge)
    #expect(
      try await failure {
        try await open("data:12\ndata:34\n\n").serverSentEvents(reconnecting: nil, maxBytes: 4).all()
      }.kind == .tooLarge)
    let endless = try LimitTests.endless()
    #expect(
      try await failure { try await controller.stream(raw(at: endless.url)).lines.all() }.description
        .contains("over 16777216 bytes"))
    try await eventually { endless.openCount == 0 }
  }

  @Test func eventsReconnectWithTheLastWholeID() async throws {
    let server = try ScriptedServer { request, peer in
      switch request.number {
      case 1:
        peer.writeHead(200, ["Content-Type": "text/event-stream"])
        peer.writeChunk("retry: 10\nid: 1\ndata: a\n\nid: 2\ndata: lost".bytes)
        peer.close()
      case 2: peer.reset()
      case 3: peer.respond(body: "event: tick\ndata: b\n\nid: 3\ndata: c\n\n".bytes)
      case 4: peer.respond(503)
      default: peer.respond(204)
      }
    }
    let recorder = EventRecorder(controller)
    let events = try await controller.stream(raw(at: server.url)).serverSentEvents(
      reconnecting: .init(delay: .seconds(3600))
    ).all()
    #expect(
      events == [
        .init(data: "a", id: "1"), .init(data: "b", event: "tick", id: "1"), .init(data: "c", id: "3"),
      ])
    #expect(
      server.requests.map { $0.headers["Last-Event-ID"] } == [nil, "1", "1", "3", "3"]
        && recorder.kinds.isEmpty)
  }

  @Test(arguments: [0, 3600]) func cancelReachesAStreamThatReconnects(delay: Int) async throws {
    let server = try ScriptedServer { request, peer in
      if request.number == 1 { return peer.respond(body: "data: a\n\n".bytes) }
      peer.writeHead()
      peer.hang()
    }
    let stream = try await controller.stream(raw(at: server.url))
    let eventCount = Shared(0)
    let reader = Task {
      for try await _ in stream.serverSentEvents(reconnecting: .init(delay: .seconds(delay))) {
        eventCount.increment()
      }
    }
    try await eventually { eventCount.value == 1 && server.requests.count == (delay == 0 ? 2 : 1) }
    stream.cancel()
    #expect(try await failure { try await reader.value }.kind == .cancelled)
  }

  @Test func reconnectingGivesUpOnADeadServerAndOnShutdown() async throws {
    let server = try ScriptedServer.json("data: a\n\n")
    let transport = CurlTransport()
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    let (first, second) = (try await controller.stream(raw()), try await controller.stream(raw()))
    server.stop()
    let recorder = EventRecorder(controller)
    #expect(
      try await failure {
        try await first.serverSentEvents(reconnecting: .init(delay: .zero, maxFailures: 3)).all()
      }.kind == .notResponding)
    #expect(recorder.kinds == [.notResponding] && transport.statistics.failures[.notResponding] == 3)
    let waiting = Task {
      try await failure {
        try await second.serverSentEvents(reconnecting: .init(delay: .seconds(3600))).all()
      }.kind
    }
    await transport.shutdown()
    #expect(try await waiting.value == .shutDown)
  }
}
