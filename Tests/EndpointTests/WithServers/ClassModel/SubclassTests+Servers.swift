import Endpoint
import ServerSupport
import TestSupport
import Testing

extension SubclassTests {
  @Test func aNilRequestSaysWhy() async throws {
    let (controller, endpoint) = (client(RealServer.plain.url), Signed("x"))
    endpoint.edit = { $0 = nil }
    #expect(
      try await expectFailure(.invalidRequest, endpoint, by: controller).description.contains("returned nil"))
    #expect(
      try await expectFailure(.invalidRequest, Signed(".."), by: controller).description.contains("segment"))
  }

  @Test func anOverridesBodyAndTheEndpointsOptionsAreKept() async throws {
    let (server, endpoint) = (try ScriptedServer.json(), Signed("x"))
    endpoint.options = Fixtures.trusting
    endpoint.edit = {
      $0?.httpMethod = "PUT"
      $0?.httpBodyStream = InputStream(data: "streamed".bytes)
    }
    try await client(server.secureURL).load(endpoint)
    #expect(server.requests.map(\.body.text) == ["streamed"])
  }
}
