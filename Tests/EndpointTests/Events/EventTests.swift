import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct EventTests {
  @Test func aNotificationCarriesTheRedactedURLAndTheError() async throws {
    let (dead, controller, seen) = (try ScriptedServer.deadURL(), client(), Shared<[String]>())
    let observer = observeNotifications(.endpointServerNotResponding, from: controller) {
      seen.append("\($0.userInfo?["url"] ?? "") \(($0.userInfo?["error"] as? TransportError)?.curlCode ?? 0)")
    }
    defer { NotificationCenter.default.removeObserver(observer) }
    _ = try? await controller.load(Endpoint<Data>(serverUrl: dead, queryParams: ["token": "hush"]))
    #expect(seen.value == ["\(dead)/?token=REDACTED 7"])
  }

  @Test(arguments: [false, true]) func a401PostsEvenIfItsBodyIsCut(stalls: Bool) async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead(401, length: 100)
      peer.write("half")
      if stalls { peer.hang() } else { peer.reset() }
    }
    let controller = client(server.url, TransferOptions(timeouts: Timeouts(idle: .milliseconds(100))))
    let recorder = EventRecorder(controller)
    #expect(try await failure(as: Rejected.self) { try await controller.load(raw()) }.statusCode == 401)
    #expect(recorder.kinds == [.unauthorized] && recorder.events.first?.error is Rejected)
  }

  @Test func otherStatusesAndSilentEndpointsPostNothing() async throws {
    let (broken, locked, controller) = (
      try ScriptedServer.json(status: 503), try ScriptedServer.json(status: 401), client()
    )
    let recorder = EventRecorder(controller)
    _ = try await failure(as: Rejected.self) { try await controller.load(raw(at: broken.url)) }
    for url in [locked.url, try ScriptedServer.deadURL()] {
      await #expect(throws: (any Error).self) {
        try await controller.load(Endpoint<Data>(serverUrl: url, failSilently: true))
      }
    }
    #expect(recorder.kinds.isEmpty)
  }

  @Test func eachStreamGetsEventsAndKeepsTheNewest() async throws {
    let server = try ScriptedServer.json(status: 401)
    var controller: Controller? = client(server.url)
    _ = try? await controller?.load(raw("early"))
    let first = try #require(controller?.events)
    #expect(await first.first { _ in true }?.url.hasSuffix("/early") == true)
    let second = try #require(controller?.events)
    for index in 0..<300 { _ = try? await controller?.load(raw("\(index)")) }
    controller = nil
    for stream in [first, second] {
      #expect(try await stream.all().map(\.url) == (44..<300).map { "\(server.url)/\($0)" })
    }
  }
}
