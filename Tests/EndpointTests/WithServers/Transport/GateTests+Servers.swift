import Endpoint
import ServerSupport
import TestSupport
import Testing

extension GateTests {
  /// Older libcurls do not say that a stream was refused, and then a POST fails at once.
  @Test func aPacedPOSTThatIsAlwaysRefusedGivesUp() async throws {
    let count = Shared(0)
    let server = try ScriptedServer.http2 { stream, _, peer in
      count.increment()
      peer.write(Frame.reset(stream, .refusedStream))
    }
    let api = Controller(
      defaultServerUrl: server.http2URL,
      transport: CurlTransport(options: Fixtures.trusting).rateLimited(perSecond: 20))
    #expect(try await failure { try await api.load(raw(method: .post)) }.timeout == nil)
    #expect(count.value <= 11)
  }

  @Test func aHopThatWaitedForAnothersHandshakeIsAskedAboutAgain() async throws {
    let (door, isStalled) = (Door(), isStalled)
    let relay = try ScriptedServer.relay { _ in
      while isStalled.value { Thread.sleep(forTimeInterval: 0.005) }
      return .secure
    }
    let engine = CurlTransport(options: Fixtures.trusting)
    let hooked = Decorating(engine) { request, base in
      var request = request
      request.addHook(door)
      return try await base.send(request)
    }
    let opener = Task { try await Controller(transport: engine).visit(at: relay.relayURL) }
    try await eventually { relay.connectionCount == 1 }
    let follower = Task { try await Controller(transport: hooked).visit(at: relay.relayURL) }
    try await eventually { engine.statistics.inFlight == 2 }
    (door.isOpen.value, isStalled.value) = (false, false)
    _ = try await opener.value
    await #expect(throws: Refused.self) { try await follower.value }
  }
}
