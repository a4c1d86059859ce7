import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct StreamEndTests {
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

  @Test(arguments: [Duration.seconds(5), .milliseconds(500)])
  func aWebSocketThatIsClosedAheadOfItsReaderThrows(closeTimeout: Duration) async throws {
    let messages = Data(repeatElement(Data([0x82, 126, 3, 232]) + Data(count: 1000), count: 2000).joined())
    let server = try ScriptedServer { request, peer in
      peer.acceptWebSocket(request)
      peer.write(messages)
      _ = peer.readSome()
      peer.write(Data([0x88, 2, 3, 232]))
      peer.close()
    }
    var settings = WebSocketConnection.Settings()
    settings.closeTimeout = closeTimeout
    let socket = try await client(server.url).webSocket("", settings: settings)
    _ = try await socket.receive()
    await socket.close()
    var count = 0
    let error = try await failure { for try await _ in socket { count += 1 } }
    #expect(error.kind == .interrupted)
    #expect((1..<2000).contains(count))
  }
}
