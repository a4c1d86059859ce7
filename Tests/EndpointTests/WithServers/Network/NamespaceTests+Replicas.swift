import Endpoint
import ServerSupport
import TestSupport
import Testing

extension NamespaceTests {
  @Test func aNameIsLookedUpAgainAndItsNewAddressesGetTraffic() async throws {
    let server = try network.farServer(address: "0.0.0.0") { _, peer in peer.respond() }
    let (base, clock) = (try #require(url("pods.test", server.port)), JumpingClock())
    let engine = CurlTransport(options: within(Timeouts(connect: .milliseconds(500))))
    let api = Controller(defaultServerUrl: base, transport: engine.balancing(across: [base], clock: clock))
    func peers() async throws -> Set<String?> {
      Set(try await concurrently(8) { _ in try await api.response(raw()).metrics.peerAddress })
    }
    TestNetwork.pods.value = []
    try await expectFailure(.notResponding, raw(), by: api)
    TestNetwork.pods.value = [2]
    #expect(try await peers() == ["10.77.0.2"])
    TestNetwork.pods.value = [2, 3]
    #expect(try await peers() == ["10.77.0.2"])
    try await clock.sleep(for: .seconds(10))
    #expect(try await peers() == ["10.77.0.2", "10.77.0.3"])
    // The last list serves while the name has no answer.
    TestNetwork.pods.value = []
    try await clock.sleep(for: .seconds(10))
    #expect(try await peers().count == 2)
    TestNetwork.pods.value = [3, 99]
    try await clock.sleep(for: .seconds(10))
    #expect(try await peers() == ["10.77.0.3"])
    #expect(engine.statistics.replicaOutages == 1)
  }
}
