import Endpoint
import ServerSupport
import TestSupport
import Testing

extension EventTests {
  @Test func aFailingOriginThatAnswersAgainPostsOneRecovery() async throws {
    let dead = try ScriptedServer.deadURL()
    let controller = client(dead)
    let recorder = EventRecorder(controller)
    _ = try? await controller.load(raw())
    _ = try await controller.visit(at: RealServer.plain.url)
    let server = try ScriptedServer(port: try #require(dead.port)) { _, peer in peer.respond() }
    for _ in 0..<2 { try await controller.load(raw()) }
    #expect(recorder.kinds == [.notResponding, .recovered] && server.requests.count == 2)
  }
}
