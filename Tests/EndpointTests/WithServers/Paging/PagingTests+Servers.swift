import Endpoint
import ServerSupport
import TestSupport
import Testing

extension PagingTests {
  @Test func noCredentialFollowsALinkToAnotherOrigin() async throws {
    let other = try ScriptedServer.json("[2]")
    let home = try ScriptedServer.json("[1]", headers: ["Link": "<\(other.url)/2>; rel=next"])
    let controller = client(home.url, Fixtures.trusting.with { $0.tls.identity = Fixtures.identity("alice") })
    controller.addAuthBearer(authToken: "t")
    #expect(
      try await controller.pages(
        CodableEndpoint<[Int]>(method: .post, formParams: ["secret": "s"], headers: ["X-Api-Key": "k"])
      ).items.all() == [1, 2])
    #expect(
      other.requests.allSatisfy {
        $0.headers["Authorization"] == nil && $0.headers["X-Api-Key"] == nil && $0.body.isEmpty
      })
    #expect(
      try await failure {
        try await controller.pages(CodableEndpoint<[Int]>(serverUrl: home.secureURL)).all()
      }.kind == .redirect)
    let toSecure = try ScriptedServer.json(
      "null", headers: ["Link": "<\(RealServer.secure.url)/whoami>; rel=next"])
    #expect(
      try await controller.pages(CodableEndpoint<Visit?>(serverUrl: toSecure.url)).all().map { $0?.client }
        == [nil, ""])
  }
}
