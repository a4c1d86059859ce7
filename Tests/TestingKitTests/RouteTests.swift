import Endpoint
import EndpointsTesting
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RouteTests {
  let server = TestTransporter()
  let api: EndpointClient

  init() throws { api = try EndpointClient(baseURL: "https://a.test/v1", transport: server) }

  @Test func concurrentRequestsEachGetTheirOwnReply() async throws {
    for id in 0..<100 {
      server.on(.get, "/v1/plans/\(id)", reply: .json("\(id)"))
      server.on(.delete, "/v1/plans/\(id)", reply: .json("\(-id)"))
    }
    let results = try await concurrently(100) { [api] id in
      try await [api.get("plans/\(id)"), api.delete("plans/\(id)")] as [Int]
    }
    #expect(results == (0..<100).map { [$0, -$0] })
  }

  @Test func theMostExactRouteWinsAndItsLastReplyRepeats() async throws {
    server.on(.get, "/v1/*", reply: .json("1"))
    server.on(.get, "/v1/a b?page=2", reply: .json("2"))
    server.on(.get, "https://a.test/v1/a%20b", reply: .json("3"), .json("4"))
    server.enqueue(.json("5"))
    var results: [Int] = []
    for path in ["x", "a b?size=1&page=2", "a b", "a b?page=3", "a b", "x/y"] as [RequestPath] {
      results.append(try await api.get(path))
    }
    #expect(results == [1, 2, 3, 4, 4, 5])
  }

  @Test func aRequestWithNoMatchShowsTheNearestRoute() async throws {
    for (method, path) in [(RequestMethod.get, "/v1/users/1"), (.get, "/v1/plans/*"), (.post, "/v1/charges")]
    { server.on(method, path, reply: .response()) }
    #expect(
      try await failure { try await api.get("plan/1") }.description
        == "GET https://a.test/v1/plan/1: TestTransporter has no reply for request 1. The nearest is for GET /v1/plans/*"
    )
    #expect(try await failure { try await api.put("charges") }.description.hasSuffix("POST /v1/charges"))
  }
}
