import Endpoint
import ServerSupport
import TestSupport
import Testing

extension UpgradeTests {
  func open(_ server: ScriptedServer, _ way: Way, json: (any Encodable)? = nil) async throws
    -> UpgradedConnection
  {
    let options = Fixtures.trusting.with { if way == .tls12 { $0.tls.maximumVersion = .v1_2 } }
    return try await client(way == .plain ? server.url : server.url(behind: .scriptedHalfClose), options)
      .upgrade("exec", to: "tcp", method: .post, json: json)
  }

  @Test(arguments: Way.allCases) func theServerAnswersAfterOurHalfClose(way: Way) async throws {
    let server = try ScriptedServer { _, peer in
      peer.write(Self.accepted + "ready ")
      var input = Data()
      while let chunk = peer.readSome() { input += chunk }
      peer.write(input)
      peer.close()
    }
    let command = [String(repeating: "long ", count: 200_000)]
    let connection = try await open(server, way, json: command)
    let input = SeededRandom.bytes(5 << 20)
    try await connection.send(input.prefix(10))
    try await connection.send(Data())
    try await connection.send(input.dropFirst(10))
    connection.finishSending()
    #expect(try await failure { try await connection.send(input) }.kind == .cancelled)
    #expect(try await connection.all().reduce(into: Data(), +=) == "ready ".bytes + input)
    let request = server.requests[0]
    #expect(
      request.method == "POST" && request.headers["Upgrade"] == "tcp" && request.body.count == 1_000_004)
  }

  @Test func weCanSendAfterTheServersHalfClose() async throws {
    let received = Shared<Data?>(nil)
    let server = try ScriptedServer { _, peer in
      peer.write(Self.accepted)
      shutdown(peer.socket, Int32(SHUT_WR))
      var input = Data()
      while let chunk = peer.readSome() { input += chunk }
      received.value = input
    }
    let connection = try await open(server, .plain)
    #expect(try await connection.receive() == nil)
    try await connection.send(Data(count: 3 << 20))
    await connection.close()
    try await eventually { received.value?.count == 3 << 20 }
  }

  @Test func theClosingAlertGoesThroughAnHTTPSProxy() async throws {
    let didEnd = Shared(false)
    let server = try ScriptedServer { _, peer in
      peer.write(Self.accepted)
      peer.hang()
      didEnd.value = true
    }
    let options = WebSocketServerTests.Way.secureProxy.options.with { $0.connection.connectTo = "127.0.0.1" }
    let connection = try await client(server.url(behind: .scriptedHalfClose), options).upgrade("", to: "tcp")
    connection.finishSending()
    try await eventually { didEnd.value }
    #expect(try await connection.receive() == nil)
  }

  @Test func aResetThrowsAndAnotherProtocolIsRefused() async throws {
    let server = try ScriptedServer { _, peer in
      peer.write(Self.accepted)
      _ = peer.readSome()
      peer.reset()
    }
    let connection = try await open(server, .plain)
    try await connection.send("go".bytes)
    #expect(try await failure { try await connection.receive() }.kind == .interrupted)
    let error = try await failure { try await client(server.url).upgrade("", to: "SPDY/3.1") }
    #expect(error.description.hasSuffix("the server switched to tcp, not SPDY/3.1"))
  }

  @Test func closingWaitsForAServerThatIsStillReading() async throws {
    let received = Shared(0)
    let server = try ScriptedServer { _, peer in
      peer.write(Self.accepted)
      while let chunk = peer.readSome(), peer.write("ack") {
        received.update { $0 += chunk.count }
        peer.pause(Double(chunk.count) / 800_000)
      }
      peer.close()
    }
    let connection = try await open(server, .plain)
    try await connection.send(Data(count: 2_000_000))
    await connection.close()
    #expect(received.value == 2_000_000)
  }
}
