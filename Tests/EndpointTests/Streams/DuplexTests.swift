import Endpoint
import EndpointCurlEngine
import TestSupport
import TestTraits
import Testing

/// A response that is read while the request's body is still being sent.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DuplexTests {
  struct Exchange {
    let server: ScriptedServer
    let controller: Controller
    let response: ResponseStream
  }

  func heartbeats(_ count: Int, every seconds: Double = 0.05, size: Int = 4) -> AsyncStream<Data> {
    let sent = Shared(0)
    return AsyncStream {
      try? await pause(seconds)
      return sent.increment() <= count ? Data(count: size) : nil
    }
  }

  @Test(arguments: [false, true]) func aResponseThatHasEndedIsNotSilent(isChunked: Bool) async throws {
    let server = try ScriptedServer(readsBodies: false) { request, peer in
      peer.writeHead(length: isChunked ? nil : 7)
      peer.write(isChunked ? "7\r\nwelcome\r\n0\r\n\r\n" : "welcome")
      _ = peer.readBody(of: request)
    }
    defer { server.stop() }
    let response = try await client(server.url, TransferOptions(timeouts: Timeouts(idle: .seconds(0.6))))
      .stream(
        "", method: .post, body: .stream(heartbeats(30)))
    // That libcurl gives no sign of a chunked body's end, as docs/reference/libcurl.md says.
    if isChunked && CurlLibrary.version.readsWhilePaused {
      #expect(try await failure { try await response.all() }.timeout == .idle)
    } else {
      #expect(try await response.lines.all() == ["welcome"])
    }
  }
}
