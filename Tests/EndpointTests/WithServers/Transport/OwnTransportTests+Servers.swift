import Endpoint
import ServerSupport
import TestSupport
import Testing

extension OwnTransportTests {
  @Test func aTransportThatKnowsOnlyMemoryServesDownloadsAndStreams() async throws {
    struct Canned: HTTPTransport {
      func send(_ request: TransportRequest) async throws -> TransportResponse {
        TransportResponse(statusCode: 200, body: "a\nb".bytes)
      }
    }
    let controller = Controller(defaultServerUrl: RealServer.plain.url, transport: Canned())
    #expect(
      try await controller.load(FileDownloadEndpoint(destination: Fixtures.newFolder() / "f")).contents?.text
        == "a\nb")
    #expect(try await controller.stream(raw()).lines.all() == ["a", "b"])
  }
}
