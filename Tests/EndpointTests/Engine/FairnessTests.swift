import Endpoint
import TestSupport
import TestTraits
import Testing

/// No peer may hold the loop. Each peer here never stops, so a loop that it held would not come back at all.
/// scripts/bench measures how soon the others move.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct FairnessTests {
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
}
