import Endpoint
import EndpointsTesting
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HandlerTests {
  struct Lease: Codable, Equatable { var holder: String }

  let server = TestTransporter()
  var api: EndpointClient { get throws { try EndpointClient(baseURL: "https://a.test", transport: server) } }

  @Test func aHandlerKeepsState() async throws {
    let lease = Shared<Lease?>(nil)
    server.on(.put, "/lease") { request in
      let wanted = try request.json(Lease.self)
      let isWon = lease.update { held in
        held = held ?? wanted
        return held == wanted
      }
      return .response(isWon ? 204 : 409)
    }
    server.on(.get, "/lease") { _ in lease.value.map { .json(encoding: $0) } ?? .response(404) }
    let api = try api
    let statuses = try await concurrently(20) {
      try await api.send(.put, "lease", json: Lease(holder: "\($0)"), statusCodes: [204, 409]).statusCode
    }
    #expect(statuses.count { $0 == 204 } == 1)
    #expect(try await api.get("lease") == lease.value)
  }

  @Test func itSeesThePathAndTheQuery() async throws {
    server.on(.get, "/files/*") { .json(encoding: [$0.path, $0.query("q"), $0.query("none")]) }
    #expect(try await api.get("files/\("a b")", query: ["q": "c&d"]) == ["/files/a b", "c&d", nil])
  }

  @Test func itsErrorReachesTheCaller() async throws {
    server.on(.get, "/a") { _ in throw TestFailure("no") }
    await #expect(throws: TestFailure.self) { try await api.get("a") }
  }

  @Test func aTestFeedsAWatch() async throws {
    let (changes, feed) = AsyncStream<Data>.makeStream()
    server.on(.get, "/watch") { _ in .stream(from: changes) }
    var lines = try await api.stream("watch").lines.makeAsyncIterator()
    for line in ["added", "deleted"] {
      feed.yield("\(line)\n".bytes)
      #expect(try await lines.next() == line)
    }
    feed.finish()
    #expect(try await lines.next() == nil)
  }
}
