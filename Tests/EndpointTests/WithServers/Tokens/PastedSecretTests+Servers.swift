import Endpoint
import ServerSupport
import TestSupport
import Testing

extension PastedSecretTests {
  @Test func aPasswordLosesItsLineBreakAndKeepsItsSpace() async throws {
    try await client(server.url).load(Endpoint<Data>(username: "u\n", password: "\u{FEFF}p \r\n"))
    let source = TokenSource.clientCredentials(tokenURL: server.url, clientID: "u\n", clientSecret: "p\r\n")
    try await Controller(transport: CurlTransport().authorizing(origin: server.url, source: source)).load(
      raw(at: server.url))
    #expect(
      server.requests.prefix(2).map { $0.headers["Authorization"] }
        == ["u:p ", "u:p"].map { "Basic " + $0.bytes.base64EncodedString() })
    _ = try await client(
      RealServer.plain.url,
      .init(proxy: .url(RealServer.proxy.url, username: "agent\n", password: "sesame\n"))
    ).visit()
  }
}
