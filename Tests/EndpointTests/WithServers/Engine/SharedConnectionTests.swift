import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// How requests wait for, and share, the connections of an HTTP/2 host.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct SharedConnectionTests {
  /// Counts the requests that it is answering at once.
  struct BusyServer {
    let server: ScriptedServer
    private let busy = Shared((now: 0, most: 0))

    init(delay: Double) throws {
      server = try ScriptedServer { [busy] _, peer in
        busy.update { $0 = ($0.now + 1, max($0.most, $0.now + 1)) }
        peer.pause(delay)
        busy.update { $0.now -= 1 }
        peer.respond()
      }
    }

    var mostAtOnce: Int { busy.value.most }
    func url(at front: URL) -> URL? { URL(string: "\(front)/via/\(server.port)/") }
  }

  @Test func aHostThatComesBackWithoutHTTP2KeepsTheCap() async throws {
    let busy = try BusyServer(delay: 0.005)
    let relay = try ScriptedServer.relay { $0 == 1 ? .secure : .secureHTTP1 }
    let controller = Controller(
      transport: CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: 4))
    #expect(try await controller.visit(at: relay.relayURL).http == "HTTP/2.0")
    relay.dropConnections()
    try await eventually { relay.openCount == 0 }
    try await concurrently(400) { _ in try await controller.load(raw(at: busy.url(at: relay.relayURL))) }
    #expect(relay.connectionCount == 1 + 4)
  }

  @Test func aWaitForAStreamIsTimeInTheQueue() async throws {
    let busy = try BusyServer(delay: 0.3)
    let options = Fixtures.trusting.with { $0.timeouts.connect = .milliseconds(250) }
    let transport = CurlTransport(options: options, maxConnectionsPerHost: 2)
    let controller = Controller(
      defaultServerUrl: busy.url(at: RealServer.singleStream.url), transport: transport)
    try await controller.load(raw())
    let metrics = try await concurrently(12) { _ in try await controller.response(raw()).metrics }
    #expect(metrics.contains { $0.queue > .milliseconds(900) })
    #expect(busy.mostAtOnce == 2)
  }

  @Test(arguments: [RealServer.secure, .secureHTTP1]) func aWaitForAnothersHandshakeIsNoConnectTimeout(
    server: RealServer
  ) async throws {
    let relay = try ScriptedServer.relay { _ in
      Thread.sleep(forTimeInterval: 0.5)
      return server
    }
    let controller = client(
      relay.relayURL, Fixtures.trusting.with { $0.timeouts.connect = .milliseconds(250) })
    try await concurrently(20) { index in
      try await pause(Double(index % 2) * 0.1)
      return try await controller.visit()
    }
    #expect(server == .secure ? relay.connectionCount == 1 : relay.connectionCount > 10)
  }

  @Test func allWhoWaitForAHandshakeThatHangsNameIt() async throws {
    let server = try ScriptedServer.raw { peer, _ in peer.hang() }
    let timeouts = Timeouts(connect: .milliseconds(200), tlsHandshake: .milliseconds(400))
    let controller = client(server.relayURL, Fixtures.trusting.with { $0.timeouts = timeouts })
    let errors = try await concurrently(50) { _ in try await failure { try await controller.load(raw()) } }
    #expect(Set(errors.map(\.timeout)) == [.tlsHandshake])
    #expect(Set(errors.map(\.kind)) == [.notResponding])
  }

  @Test func cancellingTheRequestThatOpensLeavesTheOthersOneConnection() async throws {
    let relay = try ScriptedServer.relay(to: { _ in .secure }, drops: { $0 == 1 })
    let transport = CurlTransport(options: Fixtures.trusting)
    let controller = Controller(defaultServerUrl: relay.relayURL, transport: transport)
    let opener = Task { try await controller.visit() }
    try await eventually { relay.connectionCount == 1 }
    let others = Task { try await concurrently(20) { _ in try await controller.visit() } }
    try await eventually { transport.statistics.inFlight == 21 }
    opener.cancel()
    #expect(Set(try await others.value.map(\.connection)).count == 1)
  }

  @Test func hundredsOfStreamsFillEachConnection() async throws {
    let arrived = Shared(0)
    let end = ContinuousClock.now + .seconds(10)
    let server = try ScriptedServer { _, peer in
      arrived.increment()
      while arrived.value < 350, .now < end { peer.pause(0.02) }
      peer.respond(arrived.value == 350 ? 200 : 500)
    }
    let transport = CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: 4)
    try await concurrently(350) { _ in
      try await Controller(transport: transport).load(raw(at: server.secureURL))
    }
    #expect(transport.statistics.connectionsMade <= 4)
  }

  @Test func aLongPollOnAnOldConnectionDoesNotShutItsHostOut() async throws {
    let poll = try ScriptedServer.silent()
    let options = Fixtures.trusting.with { $0.connection.maxAge = .milliseconds(200) }
    let controller = Controller(transport: CurlTransport(options: options, maxConnectionsPerHost: 1))
    let polling = Task { try await controller.load(raw(at: poll.secureURL)) }
    try await eventually { poll.requests.count == 1 }
    try await pause(0.25)
    _ = try await controller.visit(at: RealServer.secure.url, .init(timeouts: Timeouts(queue: .seconds(2))))
    polling.cancel()
  }

  /// Nothing else stirs the connection, so an answer that libcurl leaves in OpenSSL's buffer would stay there.
  @Test func answersBehindOneThatEndsItsStreamAllArrive() async throws {
    let server = try ScriptedServer.json()
    let controller = client(server.secureURL, Fixtures.trusting.with { $0.timeouts.firstByte = .seconds(5) })
    for round in 0..<600 {
      let bodies = try await concurrently(2 + round % 5) { _ in try await controller.load(raw()).text }
      #expect(Set(bodies) == ["{}"])
    }
  }
}
