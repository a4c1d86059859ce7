import Endpoint
import TestSupport
import TestTraits
import Testing

/// One request must leave nothing behind for the next, though both may use the same libcurl handle.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HandleHistoryTests {
  @Test func aHostHeadersCookiesStayWithThatHost() async throws {
    let first = try ScriptedServer.json(headers: ["Set-Cookie": "session=secret"])
    let second = try ScriptedServer(address: "127.0.0.2") { _, peer in peer.respond() }
    let controller = client(nil, .init(keepsCookies: true))
    let named = raw(at: first.url, headers: ["host": "api.test"])
    for endpoint in [named, raw(at: second.url), named] { try await controller.load(endpoint) }
    #expect(second.requests.map { $0.headers["Cookie"] } == [nil])
    #expect(first.requests.map { $0.headers["Cookie"] } == [nil, "session=secret"])
  }

  @Test func staleConnectionsDoNotAddUp() async throws {
    let server = try ScriptedServer.raw { peer, _ in
      if peer.readHead() != nil { peer.respond() }
      _ = peer.readHead()
    }
    let controller = client(server.url)
    for _ in 0..<70 { try await controller.load(raw()) }
    #expect(server.connectionCount == 70)
  }

  @Test func aRequestIsTheSameAfterAnyHistory() async throws {
    let server = try ScriptedServer { request, peer in
      let status = request.query("status").flatMap { Int($0) } ?? 200
      peer.respond(status, ["WWW-Authenticate": "Basic realm=a"])
    }
    let shapes: [@Sendable () -> Endpoint<Data>] = [
      { raw() }, { raw(method: .head) }, { raw("a%2fb", method: .delete) }, { raw(method: .post) },
      { raw(method: .post, body: "one".bytes) },
      { raw(method: .patch, headers: ["X-A": "1"], body: "two".bytes) },
      { raw(method: .put, body: Data(count: 100_000)) }, { raw(headers: ["Host": "other.test"]) },
      { raw(.init(decompresses: false)) }, { raw(method: .get, body: "three".bytes) },
      { raw(at: URL(string: "\(server.url)/?status=401")) },
      { raw(at: URL(string: "\(server.url)/?status=417"), method: .put, body: "four".bytes) },
    ]
    func wire(_ shape: Int, by controller: Controller) async -> String? {
      _ = try? await controller.load(shapes[shape]())
      return server.requests.last.map { $0.head + $0.body.text }
    }
    var expected: [String?] = []
    for shape in shapes.indices { expected.append(await wire(shape, by: client(server.url))) }
    let controller = client(server.url)
    var random = SeededRandom(seed: 11)
    for _ in 0..<400 {
      let shape = random.int(shapes.indices)
      #expect(await wire(shape, by: controller) == expected[shape])
    }
    #expect(server.requests.count == shapes.count + 400)
  }
}
