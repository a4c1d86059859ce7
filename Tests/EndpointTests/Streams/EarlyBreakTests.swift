import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct EarlyBreakTests {
  let transport = CurlTransport()

  func server(thenDoing finish: @escaping @Sendable (Peer) -> Void) throws -> ScriptedServer {
    try ScriptedServer { _, peer in
      peer.writeHead()
      peer.writeChunk("data: a\n\ndata: [DONE]\n\n".bytes)
      finish(peer)
    }
  }

  func readToDone(_ server: ScriptedServer) async throws {
    let api = try EndpointClient(baseURL: "\(server.url)", transport: transport.retrying())
    for try await event in try await api.stream("chat", method: .post, json: 1).serverSentEvents
    where event.data == "[DONE]" { break }
  }

  @Test func leavingAtTheLastEventKeepsTheConnection() async throws {
    let server = try server { peer in
      peer.pause(0.002)
      peer.write("0\r\n\r\n")
    }
    for _ in 0..<20 {
      try await readToDone(server)
      try await eventually { transport.statistics.inFlight == 0 }
    }
    // A busy machine may let a few ends come late.
    #expect(server.connectionCount <= 4)
  }

  @Test(arguments: [false, true]) func aBodyThatGoesOnIsCutOff(floods: Bool) async throws {
    let server = try server { peer in
      while floods && peer.writeChunk(Data(count: 1 << 16)) {}
      peer.hang()
    }
    try await readToDone(server)
    try await eventually { server.openCount == 0 && transport.statistics.inFlight == 0 }
    #expect(transport.statistics.origins.values.map(\.bytesReceived).reduce(0, +) < 32 << 20)
  }

  @Test func aSlowReaderThatLeavesKeepsItToo() async throws {
    let server = try ScriptedServer { _, peer in peer.respond(body: Data(count: 600 << 10)) }
    let api = try EndpointClient(baseURL: "\(server.url)", transport: transport)
    for _ in 0..<5 {
      for try await _ in try await api.stream("a") {
        try await pause(0.02)
        break
      }
      try await eventually { transport.statistics.inFlight == 0 }
    }
    #expect(server.connectionCount <= 2)
  }
}
