import Endpoints
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CommunicatorUpgradeTests {
  @Test func anEndpointUpgrades() async throws {
    let server = try ScriptedServer.replying("HTTP/1.1 101 Go\r\n\r\nbytes")
    let connection = try await Communicator().upgrade(
      Call<Void>(baseURL: server.url, method: .post), to: "tcp")
    #expect(
      try await connection.all() == ["bytes".bytes] && server.requests[0].headers["Content-Length"] == "0")
  }
}
