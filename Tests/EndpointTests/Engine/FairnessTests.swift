import Endpoint
import TestSupport
import Testing

/// No peer may hold the loop. Each peer here never stops, so a loop that it held would not come back at all.
/// scripts/bench measures how soon the others move.
@Suite(.timeLimit(.minutes(5))) struct FairnessTests {
  enum Flood: CaseIterable {
    case tinyChunks, chunkExtension, tinyFrames, unknownFrames, emptyFrames

    var isHTTP2: Bool { self != .tinyChunks && self != .chunkExtension }

    /// Sends until the client goes, or for 20 s.
    func server() throws -> ScriptedServer {
      @Sendable func pour(_ piece: Data, to peer: Peer) {
        let block = Data(repeatElement(piece, count: 100_000).joined())
        let end = ContinuousClock.now + .seconds(20)
        while .now < end, peer.write(block) {}
        peer.close()
      }
      guard isHTTP2 else {
        return try ScriptedServer { _, peer in
          peer.writeHead()
          peer.write(self == .chunkExtension ? "1;" : "")
          pour(self == .tinyChunks ? "1\r\nx\r\n".bytes : "name=value;".bytes, to: peer)
        }
      }
      return try ScriptedServer.http2 { stream, _, peer in
        peer.write(Frame.ok(stream, length: 60 << 20))
        let frame =
          self == .unknownFrames
          ? Frame.make(type: 0xEE, stream: 0, []) : Frame.data(stream, self == .tinyFrames ? "x" : "")
        pour(frame, to: peer)
      }
    }
  }

  static let lines = {
    var random = SeededRandom(seed: 5)
    return (0..<100_000).map { "{\"id\":\($0),\"token\":\"\(random.next())\",\"a\":true}\n" }.joined().bytes
  }()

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

  @Test func aPausedStreamStopsItsServer() async throws {
    let written = Shared(0)
    let server = try ScriptedServer { _, peer in
      peer.writeHead(length: 100 << 20)
      let block = Data(count: 1 << 20)
      while written.value < 100, peer.write(block) { written.increment() }
    }
    let stream = try await client(server.url).stream(raw())
    try await pause(0.7)
    // The kernel's buffers hold some megabytes.
    #expect(written.value < 30)
    #expect(try await stream.reduce(0) { $0 + $1.count } == 100 << 20)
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
