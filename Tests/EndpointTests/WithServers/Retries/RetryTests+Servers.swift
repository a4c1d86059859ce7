import Endpoint
import ServerSupport
import TestSupport
import Testing

extension RetryTests {
  @Test func permanentFailuresAreNotRetried() async throws {
    try await expectFailure(.tls, raw(), by: retrying(RealServer.expired.url, options: Fixtures.trusting))
    #expect(clock.sleeps.value.isEmpty)
  }

  @Test func theBreakerFailsFastThenProbes() async throws {
    let status = Shared(503)
    let server = try ScriptedServer { _, peer in peer.respond(status.value) }
    let controller = retrying(
      server.url,
      RetryPolicy(maxAttempts: 1, circuitBreaker: .init(failureThreshold: 3, cooldown: .seconds(30))))
    for _ in 0..<3 { _ = try await failure(as: Rejected.self) { try await controller.load(raw()) } }
    let error = try await expectFailure(.notResponding, raw(), by: controller)
    #expect(
      error.description.contains("circuit breaker") && !error.requestWasSent && server.requests.count == 3)
    _ = try await controller.visit(at: RealServer.plain.url)
    clock.sleeps.append(.seconds(30))
    try await concurrently(5) { _ in try? await controller.load(raw()) }
    #expect(server.requests.count == 4)
    status.value = 200
    clock.sleeps.append(.seconds(30))
    for _ in 0..<3 { try await controller.load(raw()) }
  }
}
