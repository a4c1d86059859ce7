import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct UpgradeTests {
  static let accepted = "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n"

  enum Way: CaseIterable { case plain, tls13, tls12 }

  @Test func shutdownEndsItAfterTheGracePeriodAndItsBytesAreCounted() async throws {
    let server = try ScriptedServer { _, peer in
      peer.write(Self.accepted + "hello")
      peer.hang()
    }
    let transport = CurlTransport()
    let connection = try await Controller(defaultServerUrl: server.url, transport: transport).upgrade(
      "", to: "tcp")
    try await connection.send("abc".bytes)
    #expect(try await connection.receive() == "hello".bytes && transport.statistics.inFlight == 1)
    await transport.shutdown(gracePeriod: .milliseconds(100))
    #expect(try await failure { try await connection.receive() }.kind == .shutDown)
    #expect(transport.statistics.origins.values.map { [$0.bytesSent, $0.bytesReceived] } == [[3, 5]])
  }
}
