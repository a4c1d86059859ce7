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
}
