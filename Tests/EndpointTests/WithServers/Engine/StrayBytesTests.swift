import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Bytes that a server sends on an idle connection are nobody's response.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct StrayBytesTests {
  enum Way: CaseIterable {
    case plain, tls, unixSocket

    func controller(for server: ScriptedServer) -> Controller {
      guard self == .unixSocket else {
        return client(self == .tls ? server.tlsURL : server.url, Fixtures.trusting)
      }
      return client(
        server.tlsURL, Fixtures.trusting.with { $0.unixSocket = Fixtures.folder + "/scripted.sock" })
    }
  }

  @Test(arguments: Way.allCases, [EndpointHttpMethod.get, .post])
  func anIdleTimeouts408IsNotTheNextResponse(way: Way, method: EndpointHttpMethod) async throws {
    let isWritten = Shared(false)
    let server = try ScriptedServer { request, peer in
      peer.respond()
      guard request.number == 1 else { return }
      peer.pause(0.05)
      peer.respond(408)
      peer.pause(0.3)
      isWritten.value = true
      peer.close()
    }
    let controller = way.controller(for: server)
    try await controller.load(raw())
    try await eventually { isWritten.value }
    #expect(try await controller.response(raw(method: method)).statusCode == 200)
    #expect(server.requests.map(\.connection) == [1, 2])
  }

  /// The sizes put the second answer in the first's read, in its last TLS record, or alone in the socket.
  @Test(arguments: Way.allCases, [(size: 1, delay: 0), (40_000, 0), (1, 0.03)])
  func aSecondAnswerIsNotTheNextResponse(way: Way, shape: (size: Int, delay: Double)) async throws {
    let server = try ScriptedServer { request, peer in
      let body = String(repeating: request.target, count: shape.size)
      let answer = "HTTP/1.1 200 OK\r\nContent-Length: \(body.count)\r\n\r\n\(body)"
      let extra = request.target == "/a" ? "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n/a" : ""
      peer.write(shape.delay == 0 ? answer + extra : answer)
      peer.pause(shape.delay)
      if shape.delay > 0 { peer.write(extra) }
    }
    let controller = way.controller(for: server)
    for _ in 0..<2 {
      try await concurrently(3) { _ in try await controller.load(raw("a")) }
      try await pause(0.15)
      let texts = try await concurrently(3) { _ in try await controller.load(raw("b")).text }
      #expect(texts.map { $0.prefix(2) } == ["/b", "/b", "/b"])
      try await pause(0.05)
    }
  }

  @Test(arguments: Way.allCases) func aQuietConnectionIsReused(way: Way) async throws {
    let server = try ScriptedServer { request, peer in
      // One of the first requests is still under way when the server's version has become known.
      if request.number == 1 { peer.pause(0.1) }
      peer.respond(body: Data(count: 40_000))
    }
    let controller = way.controller(for: server)
    try await concurrently(4) { _ in
      for _ in 0..<50 { try await controller.load(raw(method: .post)) }
    }
    #expect(server.connectionCount <= 4)
  }
}
