import Endpoint
import TestSupport
import TestTraits
import Testing

/// What is, and is not, sent again when a connection dies.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RepeatTests {
  /// Reads the second request and closes without a word.
  func forgetfulServer() throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      if request.number == 2 { peer.close() } else { peer.respond(body: request.body) }
    }
  }

  @Test(arguments: [EndpointHttpMethod.post, .patch], [0, 10, 200_000])
  func aPostIsSeenOnce(method: EndpointHttpMethod, size: Int) async throws {
    let server = try forgetfulServer()
    let controller = client(server.url)
    try await controller.load(raw())
    let error = try await expectFailure(
      .notResponding, raw(method: method, body: Data(count: size)), by: controller)
    #expect(error.requestWasSent && error.description.contains("outcome is unknown"))
    #expect(server.requests.count == 2 && server.connectionCount == 1)
  }

  @Test(arguments: [(EndpointHttpMethod.get, 0), (.put, 10), (.put, 200_000)])
  func anIdempotentRequestIsRepeatedOnANewConnection(method: EndpointHttpMethod, size: Int) async throws {
    let (server, body) = (try forgetfulServer(), SeededRandom.bytes(size))
    let controller = client(server.url)
    try await controller.load(raw())
    #expect(try await controller.load(raw(method: method, body: size == 0 ? nil : body)) == body)
    #expect(server.requests.map(\.connection) == [1, 1, 2])
  }

  @Test func aPostAfterTheServerClosedAnIdleConnectionSucceeds() async throws {
    let server = try ScriptedServer { _, peer in
      peer.respond()
      peer.close()
    }
    let controller = client(server.url)
    for _ in 0..<3 {
      try await controller.load(raw(method: .post))
      try await eventually { server.openCount == 0 }
    }
    #expect(server.requests.count == 3)
  }

  @Test func aPostOnARefusedHTTP2StreamIsRepeated() async throws {
    let server = try ScriptedServer.http2 { stream, connection, peer in
      if connection == 1 {
        peer.write(Frame.reset(stream, .refusedStream))
      } else {
        peer.write(Frame.ok(stream, isLast: true))
      }
    }
    let response = try await client(server.url).response(
      raw(method: .post, .init(connection: .init(httpVersion: .cleartextHTTP2))))
    #expect(response.statusCode == 200 && server.connectionCount == 2)
  }

  @Test(arguments: [EndpointHttpMethod.put, .post], [10, 200_000])
  func aFailedExpectationIsTheResponse(method: EndpointHttpMethod, size: Int) async throws {
    let server = try ScriptedServer(readsBodies: false) { request, peer in
      peer.respond(request.method == "GET" ? 200 : 417)
    }
    let controller = client(server.url)
    try await controller.load(raw())
    let rejection = try await failure(as: Rejected.self) {
      try await controller.load(
        raw(method: method, headers: ["Expect": "100-continue"], body: Data(count: size)))
    }
    #expect(rejection.statusCode == 417)
    #expect(server.requests.map(\.method) == ["GET", method.rawValue])
  }

  @Test func aGetGetsPastAnyNumberOfStaleConnections() async throws {
    let arrived = Shared(0)
    let server = try ScriptedServer.raw { peer, _ in
      guard peer.readHead() != nil else { return }
      arrived.increment()
      for _ in 0..<1000 where arrived.value < 20 { peer.pause(0.01) }
      peer.respond()
      _ = peer.readHead()
    }
    let controller = client(server.url)
    try await concurrently(20) { _ in try await controller.load(raw()) }
    try await controller.load(raw())
    #expect(server.connectionCount == 21)
  }

  @Test func aRepeatIsNoWaitInTheQueue() async throws {
    let server = try ScriptedServer { request, peer in
      if (5...7).contains(request.number) { return peer.close() }
      peer.pause(0.1)
      peer.respond()
    }
    let controller = client(server.url, .init(timeouts: Timeouts(queue: .zero)))
    try await concurrently(4) { _ in try await controller.load(raw()) }
    try await controller.load(raw())
    #expect(server.requests.count == 8)
  }

  @Test func aRequestThatKillsEveryConnectionIsGivenUp() async throws {
    let server = try ScriptedServer { request, peer in
      peer.pause(0.05)
      if request.target == "/poison" { peer.close() } else { peer.respond() }
    }
    let controller = client(server.url)
    try await concurrently(20) { _ in try await controller.load(raw()) }
    try await expectFailure(.notResponding, raw("poison"), by: controller)
    #expect(server.requests.count { $0.target == "/poison" } <= 4)
  }

  @Test func onlyProofLetsAPostGoOutAgain() {
    func verdicts(isIdempotent: Bool, wasRefused: Bool, canResendBody: Bool = true) -> [RepeatRule.Verdict] {
      [1, 3, 11].map {
        RepeatRule.verdict(
          isIdempotent: isIdempotent, wasRefused: wasRefused, canResendBody: canResendBody, lossCount: $0)
      }
    }
    #expect(verdicts(isIdempotent: false, wasRefused: false) == [.giveUp, .giveUp, .giveUp])
    #expect(verdicts(isIdempotent: false, wasRefused: true) == [.sendAgain, .sendOnNewConnection, .giveUp])
    #expect(verdicts(isIdempotent: true, wasRefused: false) == [.sendAgain, .sendOnNewConnection, .giveUp])
    #expect(
      verdicts(isIdempotent: true, wasRefused: true, canResendBody: false) == [.giveUp, .giveUp, .giveUp])
  }
}
