import Endpoint
import ServerSupport
import TestSupport
import Testing

extension HandleHistoryTests {
  @Test func anEarlierRefusalDoesNotRepeatALaterPost() async throws {
    let refusing = try ScriptedServer.http2 { stream, connection, peer in
      peer.write(
        connection == 1 && stream > 1 ? Frame.reset(stream, .refusedStream) : Frame.ok(stream, isLast: true))
    }
    let closing = try ScriptedServer { request, peer in
      if request.number == 1 { peer.close() } else { peer.respond() }
    }
    let controller = client(nil, Fixtures.trusting)
    for _ in 0..<2 { try await controller.load(raw(at: refusing.http2URL)) }
    #expect(refusing.connectionCount == 2)
    let error = try await expectFailure(
      .notResponding, raw(at: closing.tlsURL, method: .post), by: controller)
    #expect(error.description.contains("outcome is unknown"))
    #expect(closing.requests.count == 1)
  }
}
