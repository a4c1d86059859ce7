import Endpoint
import ServerSupport
import TestSupport
import Testing

extension WebSocketClosingTests {
  @Test(arguments: [false, true], [false, true]) func aLostConnectionThrowsAfterItsMessages(
    resets: Bool, isSecure: Bool
  ) async throws {
    let server = try ScriptedServer.webSocket { peer in
      peer.write(ServerFrame.text("whole") + ServerFrame.text("cut off").prefix(5))
      _ = peer.readFrame()
      if resets { peer.reset() }
    }
    let socket = try await client(isSecure ? server.tlsURL : server.url, Fixtures.trusting).webSocket("")
    #expect(try await socket.receive() == .text("whole"))
    try await socket.send(.text("go"))
    let error = try await failure { try await socket.receive() }
    #expect(
      error.kind == .interrupted
        && error.description.contains("in the middle of a message, without a close frame (1006)"))
    #expect(try await failure { try await socket.send(.text("late")) }.kind == .interrupted)
  }
}
