import Endpoint
import ServerSupport
import TestSupport
import Testing

extension GeneratedClientTests {
  @Test func anyStatusIsAReplyAndACutBodyThrows() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(404, body: Data(count: request.target == "/a" ? 3 : 2 << 20))
    }
    let short = try await send(to: server.url, accept: "*/*")
    #expect(short.statusCode == 404)
    #expect(try await short.body?.all() == [Data(count: 3)])
    let long = try await send(to: server.url, "GET", "/long")
    #expect(try await failure { try await long.body?.all() }.kind == .interrupted)
    #expect(try await send(to: RealServer.plain.url, "HEAD", "/whoami").body == nil)
  }
}
