import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct VersionChoiceTests {
  @Test func theDefaultIsHTTP2OnlyWhereLibcurlReportsHowAStreamEnds() async throws {
    let visit = try await client(RealServer.secure.url, Fixtures.onlyTrust).visit()
    #expect(visit.http == (CurlLibrary.version >= CurlVersion(8, 3) ? "HTTP/2.0" : "HTTP/1.1"))
  }

  @Test(arguments: ["http2", "HTTP/2", "h2"]) func http2ByNameHoldsOnEveryLibcurl(name: String) async throws {
    let options = try TransferOptions(environment: ["A_CONNECTION_HTTP_VERSION": name], prefix: "A_")
    #expect(options.connection.httpVersion == .http2)
    #expect(
      try await client(RealServer.secure.url, Fixtures.onlyTrust).visit(at: nil, options).http == "HTTP/2.0")
  }

  @Test func aDestroyedResponseIsInterruptedByDefault() async throws {
    let server = try ScriptedServer.cuttingEitherVersion()
    let controller = client(server.url(behind: .scriptedEitherVersion), Fixtures.onlyTrust)
    let file = try Fixtures.newFolder() / "file"
    try "old".bytes.write(to: file)
    try await expectFailure(.interrupted, raw(), by: controller)
    try await expectFailure(.interrupted, FileDownloadEndpoint(destination: file), by: controller)
    #expect(try await failure { try await controller.stream(raw()).all() }.kind == .interrupted)
    #expect(file.contents?.text == "old")
  }

  /// One front refuses the handshake. The other picks no protocol, and the server then sends a frame.
  @Test(arguments: [RealServer.scriptedHTTP2, .scriptedTLS])
  func aServerThatSpeaksOnlyHTTP2NamesTheOption(front: RealServer) async throws {
    let server = try ScriptedServer.http2 { stream, _, peer in peer.write(Frame.ok(stream, isLast: true)) }
    let options = Fixtures.onlyTrust.with {
      if CurlLibrary.version.tracesFrames { $0.connection.httpVersion = .http1Only }
    }
    let error = try await failure { try await client(server.url(behind: front), options).load(raw()) }
    #expect(error.description.contains("httpVersion to .http2"), "\(error)")
  }
}
