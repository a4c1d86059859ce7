import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ResponseReadingTests {
  @Test func headHasNoBody() async throws {
    let path = try Fixtures.publish(Data(count: 500))
    let controller = client(RealServer.plain.url)
    let response = try await controller.response(Endpoint<Data>(pathPrefix: path, method: .head))
    #expect(response.payload.isEmpty && response.headers["Content-Length"] == "500")
    #expect(try await controller.load(raw(path)).count == 500)
  }
}
