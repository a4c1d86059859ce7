import Endpoint
import ServerSupport
import TestSupport
import Testing

extension AddressPolicyTests {
  @Test func whatWouldBypassThePolicyIsRefused() async throws {
    let (server, policy) = (try ScriptedServer.json(), AddressPolicy.only(["127.0.0.1"]))
    try await expectFailure(
      .blocked, raw(at: server.url, .init(proxy: .url(server.url), addressPolicy: policy)))
    try await expectFailure(
      .blocked, raw(at: server.url, .init(unixSocket: Fixtures.folder + "/nginx.sock", addressPolicy: policy))
    )
    try await expectFailure(
      .invalidRequest, raw(at: server.url, .init(addressPolicy: .any.denying(["10.0.0.0/33"]))))
    #expect(server.connectionCount == 0)
  }
}
