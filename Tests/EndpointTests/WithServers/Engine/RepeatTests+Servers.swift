import Endpoint
import ServerSupport
import TestSupport
import Testing

extension RepeatTests {
  @Test func getsSurviveAServerThatKeepsSendingGOAWAY() async throws {
    let controller = Controller(
      defaultServerUrl: RealServer.goAway.url, transport: CurlTransport(options: Fixtures.trusting))
    for index in 0..<25 { #expect(try await controller.load(raw("\(index)")).text == "/echo/\(index)") }
  }

  @Test(arguments: [false, true]) func aSilentHTTP2ConnectionIsNotUsedAgain(isShared: Bool) async throws {
    let isFrozen = Shared(false)
    let relay = try ScriptedServer.relay(to: { _ in .secure }, drops: { $0 == 1 && isFrozen.value })
    let transport = CurlTransport(options: Fixtures.trusting)
    let controller = Controller(
      defaultServerUrl: relay.relayURL, transport: transport)
    let first = try await controller.visit()
    isFrozen.value = true
    let patient = isShared ? Task { try await controller.visit() } : nil
    try await eventually { transport.statistics.inFlight == (isShared ? 1 : 0) }
    try await expectFailure(
      .notResponding, raw("whoami", .init(timeouts: Timeouts(firstByte: .milliseconds(150)))), by: controller)
    #expect(
      try await controller.visit(.init(timeouts: Timeouts(firstByte: .seconds(5)))).connection
        != first.connection)
    patient?.cancel()
  }

  @Test func oneSlowHTTP2ResponseSparesItsSiblings() async throws {
    let server = try ScriptedServer { request, peer in
      if request.target == "/slow" { return peer.hang() }
      peer.pause(0.4)
      peer.respond(json: "1")
    }
    let controller = client(server.secureURL, Fixtures.trusting)
    let sibling = Task { try await controller.load(raw("fine")) }
    try await eventually { server.requests.count == 1 }
    try await expectFailure(
      .notResponding, raw("slow", .init(timeouts: Timeouts(firstByte: .milliseconds(100)))), by: controller)
    #expect(try await sibling.value.text == "1")
  }

  @Test(arguments: [2, 128]) func concurrentGetsSurviveAGOAWAYEveryTenRequests(cap: Int) async throws {
    let transport = CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: cap)
    try await concurrently(cap == 2 ? 30 : 100) { worker in
      let controller = Controller(defaultServerUrl: RealServer.goAway.url, transport: transport)
      for round in 0..<5 {
        let text = try await controller.load(raw("\(worker)-\(round)")).text
        #expect(text == "/echo/\(worker)-\(round)")
      }
    }
  }

  @Test(arguments: [false, true]) func aServerThatRequiresHTTP1IsNamed(byGoAway: Bool) async throws {
    let server = try ScriptedServer.http2 { stream, _, peer in
      peer.write(byGoAway ? Frame.goAway(after: 0, .http1Required) : Frame.reset(stream, .http1Required))
    }
    let error = try await failure {
      try await client(server.http2URL, Fixtures.trusting).load(raw(method: .post))
    }
    #expect(error.description.contains(".http1Only"), "\(error)")
    #expect(server.connectionCount == 1)
  }

  /// Each connection serves ten of its hundred streams, so some requests are turned away again and again.
  @Test func aCrowdOfGetsAtTheCapAllGetThrough() async throws {
    let transport = CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: 1)
    let controller = Controller(defaultServerUrl: RealServer.goAway.url, transport: transport)
    let bodies = try await concurrently(200) { try await controller.load(raw("\($0)")).text }
    #expect(bodies == (0..<200).map { "/echo/\($0)" })
  }
}
