import Endpoints
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct CommunicatorUpgradeTests {
  @Test(arguments: ["ws", "http"]) func anEndpointOpensAsAWebSocket(scheme: String) async throws {
    let endpoint = Call<Void>(
      baseURL: URL(string: "\(scheme)://127.0.0.1:\(RealServer.plain.port)")!, path: "socket/a")
    let socket = try await Communicator().webSocket(endpoint)
    try await socket.send(json: Shipment(id: 4))
    #expect(try await socket.receive(Shipment.self) == Shipment(id: 4))
    try await socket.send(.text("leave"))
    #expect(try await networkFailure { try await socket.receive() }.kind == .interrupted)
  }

  @Test func anEndpointUpgrades() async throws {
    let server = try ScriptedServer.replying("HTTP/1.1 101 Go\r\n\r\nbytes")
    let connection = try await Communicator().upgrade(
      Call<Void>(baseURL: server.url, method: .post), to: "tcp")
    #expect(
      try await connection.all() == ["bytes".bytes] && server.requests[0].headers["Content-Length"] == "0")
  }
}
