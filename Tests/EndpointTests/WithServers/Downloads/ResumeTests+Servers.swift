import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ResumeTests {
  @Test(arguments: [RealServer.plain, .secure]) func nginxResumes(server: RealServer) async throws {
    let path = try Fixtures.publish(body)
    func endpoint(_ options: DownloadOptions) -> FileDownloadEndpoint {
      FileDownloadEndpoint(
        destination: folder / "file", serverUrl: server.url, pathPrefix: "gzip/" + path,
        options: Fixtures.trusting, download: options)
    }
    let task = Task { try await client().load(endpoint(.init(maxBytesPerSecond: 50_000))) }
    try await eventually { folder.entries.count == 2 }
    task.cancel()
    _ = await task.result
    let response = try await client().response(endpoint(.init()))
    #expect(response.payload.contents == body && (1..<300_000).contains(response.metrics.bytesReceived))
  }
}
