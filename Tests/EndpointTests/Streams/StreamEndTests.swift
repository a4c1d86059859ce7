import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct StreamEndTests {
  @Test(arguments: [
    ("data: 2\n", true), ("data: 2\r\ndata: 3", true), ("data: 2", false), (": ping\n", false),
  ])
  func anEventThatWasDroppedThrows(ending: String, isDropped: Bool) async throws {
    let server = try ScriptedServer.json("data: 1\n\n" + ending)
    var events = try await client(server.url).stream("").serverSentEvents.makeAsyncIterator()
    #expect(try await events.next()?.data == "1")
    guard isDropped else { return #expect(try await events.next() == nil) }
    #expect(try await failure { try await events.next() }.kind == .interrupted)
  }

  @Test func reconnectingAsksForItAgain() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(json: request.number == 1 ? "id: 1\ndata: 1\n\nid: 2\ndata: 2\n" : "id: 2\ndata: 2\n\n")
    }
    let events = try await client(server.url).stream("").serverSentEvents(reconnecting: .init(delay: .zero))
    #expect(try await events.prefix(2).all().map(\.data) == ["1", "2"])
    #expect(server.requests[1].headers["Last-Event-ID"] == "1")
  }
}
