import Endpoint
import ServerSupport
import TestSupport
import Testing

extension FairnessTests {
  @Test(arguments: Flood.allCases, [false, true])
  func aFloodEndsOnTimeWhileOthersMove(flood: Flood, isStreamed: Bool) async throws {
    let server = try flood.server()
    let controller = client(RealServer.plain.url, Fixtures.trusting)
    for url in flood.isHTTP2 ? [server.http2URL] : [server.url, server.tlsURL] {
      let start = ContinuousClock.now
      let isOver = Shared(false)
      let flooded = Task {
        defer { isOver.value = true }
        let endpoint = raw(at: url, .init(timeouts: Timeouts(total: .milliseconds(400))))
        return try await failure {
          if isStreamed {
            for try await _ in try await controller.stream(endpoint) {}
          } else {
            try await controller.load(endpoint)
          }
        }
      }
      while !isOver.value { _ = try await controller.visit() }
      let error = try await flooded.value
      // Newer versions of nghttp2 end some floods by themselves.
      #expect(error.timeout == .total || (flood.isHTTP2 && error.kind == .interrupted), "\(error)")
      #expect(.now - start < .seconds(3))
    }
  }

  @Test(arguments: [false, true]) func aBodyOfTinyChunksArrivesWhole(isStreamed: Bool) async throws {
    let body = SeededRandom.bytes(50_000)
    let wire = Data(body.flatMap { "1\r\n".bytes + [$0] + "\r\n".bytes }) + "0\r\n\r\n".bytes
    let server = try ScriptedServer { _, peer in
      peer.writeHead()
      peer.write(wire)
    }
    let framed = try ScriptedServer.http2 { stream, _, peer in
      let frames = body.flatMap { Frame.make(type: 0, stream: stream, [$0]) }
      peer.write(Frame.ok(stream) + frames + Frame.data(stream, "", isLast: true))
    }
    let controller = client(nil, Fixtures.trusting)
    for url in [server.url, server.url, server.tlsURL, framed.http2URL, framed.http2URL] {
      let loaded =
        isStreamed
        ? try await controller.stream(raw(at: url)).reduce(Data(), +)
        : try await controller.load(raw(at: url))
      #expect(loaded == body)
    }
  }

  @Test func aSlowReaderOfGzippedLinesOverHTTP2ReadsToTheEnd() async throws {
    let lines = Self.lines
    let controller = client(
      RealServer.secure.url, Fixtures.trusting.with { $0.timeouts.total = .seconds(30) })
    var received = Data()
    for try await chunk in try await controller.stream(raw("gzip/" + Fixtures.publish(lines))) {
      received += chunk
      try await pause(0.01)
    }
    #expect(received == lines)
  }

  /// The small body is a little over the stream's buffer, so it ends while the stream is paused.
  /// The large one leaves bytes in the socket.
  @Test(arguments: [280_000, 4_000_000]) func aPausedHTTP2StreamUsesNoCPU(size: Int) async {
    await #expect(processExitsWith: .success) { [size = size as Int] in
      let controller = client(RealServer.secure.url, Fixtures.trusting)
      let stream = try await controller.stream(raw(Fixtures.publish(Data(count: size))))
      try await pause(0.3)
      let before = clock()
      try await pause(0.5)
      #expect(clock() - before < 50_000 || ThisProcess.isSanitized)
      _ = try await controller.visit()
      #expect(try await stream.reduce(0) { $0 + $1.count } == size)
    }
  }
}
