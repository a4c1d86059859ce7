import Endpoints
import ServerSupport
import TestSupport
import Testing

extension CommunicatorUpgradeTests {
  @Test(arguments: ["ws", "http"]) func anEndpointOpensAsAWebSocket(scheme: String) async throws {
    let endpoint = Call<Void>(
      baseURL: URL(string: "\(scheme)://127.0.0.1:\(RealServer.plain.port)")!, path: "socket/a")
    let socket = try await Communicator().webSocket(endpoint)
    try await socket.send(json: Shipment(id: 4))
    #expect(try await socket.receive(Shipment.self) == Shipment(id: 4))
    try await socket.send(.text("leave"))
    #expect(try await networkFailure { try await socket.receive() }.kind == .interrupted)
  }
}
