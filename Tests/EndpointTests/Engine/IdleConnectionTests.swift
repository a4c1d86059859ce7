import Endpoint
import TestSupport
import TestTraits
import Testing

/// Over HTTP/1, calls, streams and downloads take each other's idle connections.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct IdleConnectionTests {
  @Test func oneConnectionServesEveryKindOfLoadInTurn() async throws {
    let (server, transport) = (try ScriptedServer.json(), CurlTransport())
    let api = try EndpointClient(baseURL: "\(server.url)", transport: transport)
    for _ in 1...2 {
      try await api.get("")
      _ = try await api.stream("").all()
      try await api.download("", to: Fixtures.newFolder() / "file")
      try await api.put("", body: .data(Data(count: 200_000)))
    }
    #expect(transport.statistics.connectionsMade == 1)
    #expect(server.requests.count == 8)
  }

  @Test func anIdleConnectionIsClosedInTimeBesideAnOpenStream() async throws {
    let isClosed = Shared(false)
    let server = try ScriptedServer { request, peer in
      request.target == "/stream" ? peer.writeHead() : peer.respond()
      peer.hang()
      if request.target != "/stream" { isClosed.value = true }
    }
    defer { server.stop() }
    let api = try EndpointClient(
      baseURL: "\(server.url)",
      transport: CurlTransport(options: .init(connection: .init(maxIdleTime: .seconds(1)))))
    let stream = try await api.stream("stream")
    try await api.get("call")
    try await eventually("the idle connection's end") { isClosed.value }
    stream.cancel()
  }
}
