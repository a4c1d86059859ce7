import Endpoint
import ServerSupport
import TestSupport
import Testing

extension TransportBodyTests {
  @Test func aRemembered304DoesNotPassForAFile() async throws {
    let kept = Shared<TransportResponse?>(nil)
    let transport = Decorating { request, base in
      if let response = kept.value { return response }
      let response = try await base.send(request)
      if response.statusCode == 304 { kept.value = response }
      return response
    }
    let controller = Controller(defaultServerUrl: RealServer.plain.url, transport: transport)
    let file = try Fixtures.newFolder() / "f"
    let path = try Fixtures.publish(Self.body)
    func endpoint() -> FileDownloadEndpoint {
      FileDownloadEndpoint(destination: file, pathPrefix: path, download: .init(onlyIfChanged: true))
    }
    for status in [200, 304] { #expect(try await controller.response(endpoint()).statusCode == status) }
    unlink(file.path)
    #expect(try await failure(as: Rejected.self) { try await controller.load(endpoint()) }.statusCode == 304)
  }
}
