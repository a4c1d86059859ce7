import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ClassificationTests {
  /// Under `.http2` before libcurl 8.3 only a length shows such a cut, so a download without one is refused.
  @Test(arguments: [false, true], [false, true]) func aBodyThatIsResetWithoutErrorIsInterrupted(
    hasLength: Bool, isDownload: Bool
  ) async throws {
    let server = try ScriptedServer.http2 { stream, _, peer in
      peer.write(Frame.ok(stream, length: hasLength ? 10 : nil) + Frame.data(stream, "half"))
      peer.pause(0.25)
      peer.write(Frame.reset(stream, .none))
    }
    let (controller, file) = (client(server.http2URL, Fixtures.trusting), try Fixtures.newFolder() / "file")
    try "old".bytes.write(to: file)
    guard hasLength || CurlLibrary.version.tracesFrames else {
      #expect(try await controller.load(raw()).text == "half")
      try await expectFailure(.invalidResponse, FileDownloadEndpoint(destination: file), by: controller)
      return
    }
    if isDownload {
      try await expectFailure(.interrupted, FileDownloadEndpoint(destination: file), by: controller)
    } else {
      try await expectFailure(.interrupted, raw(), by: controller)
    }
    #expect(file.contents?.text == "old")
  }

  @Test func aResetIsLaidAtItsOwnStream() async throws {
    let waiting = Shared<[Int]>()
    let server = try ScriptedServer.http2 { stream, _, peer in
      waiting.append(stream)
      guard waiting.value.count == 6 else { return }
      for (index, stream) in waiting.value.enumerated() {
        let isCut = index % 2 == 1
        let length = CurlLibrary.version.tracesFrames ? nil : 5
        peer.write(
          Frame.ok(stream, length: length) + Frame.data(stream, isCut ? "cut" : "whole", isLast: !isCut))
      }
      peer.pause(0.05)
      peer.write(Data(waiting.value.flatMap { Frame.reset($0, .none) }))
    }
    let controller = client(server.http2URL, Fixtures.trusting.with { $0.timeouts.total = .seconds(10) })
    let outcomes = try await concurrently(6) { _ in
      do { return try await controller.load(raw()).text } catch let error as TransportError {
        return "\(error.kind)"
      }
    }
    #expect(outcomes.sorted() == ["interrupted", "interrupted", "interrupted", "whole", "whole", "whole"])
  }

  @Test(arguments: [false, true]) func resetOrEOFInTheHandshake(resets: Bool) async throws {
    let server = try ScriptedServer.raw { peer, _ in
      _ = peer.readSome()
      if resets { peer.reset() }
    }
    let error = try await expectFailure(
      .notResponding, raw(at: URL(string: "https://127.0.0.1:\(server.port)"), Fixtures.trusting))
    #expect(error.curlCode == 35 && !error.requestWasSent)
  }

  /// As when a server restarts. The reset falls before, between or after curl's calls on the new socket.
  @Test func aResetBeforeTheHandshakeIsNoTLSFailure() async throws {
    let server = try ScriptedServer.raw { peer, _ in peer.reset() }
    let api = client(URL(string: "https://127.0.0.1:\(server.port)"), Fixtures.trusting)
    try await concurrently(8) { _ in
      for _ in 0..<100 {
        let error = await #expect(throws: TransportError.self) { try await api.load(raw()) }
        #expect(error?.kind == .notResponding, "\(error as Any)")
      }
    }
  }
}
