import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TrailerTests {
  func trailers(from url: URL) async throws -> [String?] {
    let controller = client(url, Fixtures.trusting)
    let loaded = try await controller.response(raw())
    let stream = try await controller.stream(raw())
    let streamed = try await stream.reduce(into: Data()) { $0 += $1 }
    let download = try await controller.response(
      FileDownloadEndpoint(
        destination: Fixtures.newFolder() / "f", download: .init(acceptsUnframedBody: true)))
    #expect([loaded.body, streamed, download.payload.contents] == Array(repeating: "abc".bytes, count: 3))
    #expect(loaded.headers["X-Sum"] == nil)
    return [loaded.trailers, stream.trailers, download.trailers].map { $0["x-sum"] }
  }

  @Test(arguments: [false, true]) func trailersFollowAChunkedBody(isCompressed: Bool) async throws {
    let body = try shell(isCompressed ? "gzip" : "cat", input: "abc".bytes)
    let server = try ScriptedServer { _, peer in
      peer.writeHead(200, isCompressed ? ["Content-Encoding": "gzip"] : [:])
      peer.writeChunk(body)
      peer.write("0\r\nX-Sum: 1\r\nX-Sum: 2\r\n\r\n")
    }
    #expect(try await trailers(from: server.url) == ["1, 2", "1, 2", "1, 2"])
  }

  @Test(arguments: [0, 0.05]) func trailersComeBesideALengthOverHTTP2(delay: Double) async throws {
    let server = try ScriptedServer.http2 { stream, _, peer in
      peer.write(Frame.ok(stream, length: 3) + Frame.data(stream, "abc"))
      peer.pause(delay)
      peer.write(Frame.trailer(stream, "x-sum", "7"))
    }
    #expect(try await trailers(from: server.http2URL) == ["7", "7", "7"])
  }

  @Test func trailersComeOverHTTP2() async throws {
    let found = try await trailers(from: RealServer.secure.url / "trailer")
    #expect(found == ["7", "7", "7"])
  }

  @Test func aResponseWithoutTrailersHasNone() async throws {
    let server = try ScriptedServer.json("abc")
    #expect(try await trailers(from: server.url) == [nil, nil, nil])
  }
}
