import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Trouble on one HTTP/2 connection, or one stream, stays there.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ConnectionHealthTests {
  func cancelling(after seconds: Double, _ load: @escaping @Sendable () async throws -> some Sendable) async
    -> Bool
  {
    let task = Task { try await load() }
    let canceller = Task {
      try await pause(seconds)
      task.cancel()
    }
    defer { canceller.cancel() }
    return (try? await task.value) != nil
  }

  /// The requests overlap, so the dead connection is never without one.
  @Test(arguments: [(0.15, 1), (1.5, 128)]) func aDeadConnectionIsDroppedHoweverSoonItsCallersCancel(
    patience: Double, cap: Int
  ) async throws {
    let isDead = Shared(false)
    let relay = try ScriptedServer.relay(to: { _ in .secure }, drops: { $0 == 1 && isDead.value })
    let controller = Controller(
      defaultServerUrl: relay.relayURL,
      transport: CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: cap))
    _ = try await controller.visit()
    isDead.value = true
    let successes = try await concurrently(50) { index in
      try await pause(Double(index) * 0.05)
      return await cancelling(after: patience) { try await controller.visit() }
    }
    #expect(successes.suffix(10).contains(true))
    // On a busy machine, a few callers give up during a new connection's handshake.
    #expect((2...8).contains(relay.connectionCount))
    try await eventually("the dead connection to close") { relay.openCount == 1 }
  }

  @Test(arguments: [false, true]) func aSilentOriginCostsNoOtherItsConnection(cancels: Bool) async throws {
    let silent = try ScriptedServer.http2 { _, _, _ in }
    let controller = client(RealServer.secure.url, Fixtures.trusting)
    let first = try await controller.visit().connection
    let longPoll = Task { try await controller.load(raw(at: silent.http2URL)) }
    for _ in 0..<2 {
      try await concurrently(3) { _ in
        if cancels {
          _ = await cancelling(after: 1.1) { try await controller.load(raw(at: silent.http2URL)) }
        } else {
          let impatient = raw(at: silent.http2URL, .init(timeouts: Timeouts(firstByte: .milliseconds(200))))
          let error = try await failure { try await controller.load(impatient) }
          #expect(error.timeout == .firstByte)
        }
      }
      #expect(try await controller.visit().connection == first)
    }
    longPoll.cancel()
  }

  @Test func aConnectionThatAnswersOthersOutlivesACancelledLongPoll() async throws {
    let poll = try ScriptedServer.silent()
    let controller = client(RealServer.secure.url, Fixtures.trusting)
    let first = try await controller.visit().connection
    let held = Task { try await controller.load(raw(at: poll.secureURL)) }
    let cancelled = Task {
      await cancelling(after: 1.2) { try await controller.load(raw(at: poll.secureURL)) }
    }
    for _ in 0..<15 {
      try await pause(0.1)
      #expect(try await controller.visit().connection == first)
    }
    _ = await cancelled.value
    held.cancel()
  }

  @Test func aQuietConnectionStaysInUseIfThereCanBeNoOther() async throws {
    let poll = try ScriptedServer.silent()
    let controller = Controller(transport: CurlTransport(options: Fixtures.trusting, maxConnections: 1))
    let held = Task { try await controller.load(raw(at: poll.secureURL)) }
    try await eventually { poll.requests.count == 1 }
    let impatient = raw(at: poll.secureURL, .init(timeouts: Timeouts(firstByte: .milliseconds(200))))
    try await expectFailure(.notResponding, impatient, by: controller)
    _ = try await controller.visit(at: RealServer.secure.url, .init(timeouts: Timeouts(queue: .seconds(2))))
    held.cancel()
  }

  enum Stop: CaseIterable { case truncating, tooLarge, cancelling }

  @Test(arguments: Stop.allCases, [EndpointHttpMethod.post, .get]) func stoppingAStreamFailsNoNeighbour(
    stop: Stop, method: EndpointHttpMethod
  ) async throws {
    let path = try Fixtures.publish(Data(count: 4 << 20))
    let options = Fixtures.trusting.with { $0.connection.multiplexesAllMethods = true }
    let transport = CurlTransport(options: options, maxConnectionsPerHost: 1)
    let controller = Controller(defaultServerUrl: RealServer.secure.url, transport: transport)
    let held = try ScriptedServer.silent()
    let anchor = Task {
      try await controller.load(raw(at: held.secureURL, .init(timeouts: Timeouts(firstByte: .never))))
    }
    try await eventually { held.requests.count == 1 }
    let isOver = Shared(false)
    let neighbours = Task {
      try await concurrently(4) { _ in
        repeat { try await controller.load(raw("echo/a", method: method)) } while !isOver.value
      }
    }
    for _ in 0..<40 {
      switch stop {
      case .truncating:
        #expect(try await controller.response(raw(path, .init(truncateBodyAt: 1000))).isTruncated)
      case .tooLarge:
        #expect(
          try await failure { try await controller.load(raw(path, .init(maxBodyBytes: 1000))) }.kind
            == .tooLarge)
      case .cancelling: _ = await cancelling(after: 0.002) { try await controller.load(raw(path)) }
      }
    }
    isOver.value = true
    _ = try await neighbours.value
    #expect(transport.statistics.connectionsMade == 1 || CurlLibrary.nghttp2Version.punishesLateFrames)
    #expect(transport.statistics.inFlight == 1)
    #expect(held.requests.count == 1)
    anchor.cancel()
  }
}
