import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct ConnectionTests {
  @Test func aConnectionIsReusedAndTheMetricsSaySo() async throws {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.02)
      peer.respond(json: "1234")
    }
    let transport = CurlTransport()
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    let first = try await controller.response(raw(method: .post, body: Data(count: 3))).metrics
    let second = try await controller.response(raw()).metrics
    #expect(!first.isConnectionReused && second.isConnectionReused && server.connectionCount == 1)
    #expect(
      first.peerAddress == "127.0.0.1" && first.httpVersion == .http1_1
        && (first.bytesSent, first.bytesReceived) == (3, 4))
    #expect(first.firstByte >= .milliseconds(20) && first.connect > .zero && first.tlsHandshake == .zero)
    #expect(
      (
        transport.statistics.connectionsMade, transport.statistics.connectionsReused,
        transport.statistics.inFlight
      ) == (1, 1, 0))
  }

  @Test func addressOverridesApplyOnlyWhereTheyAreSet() async throws {
    let first = try ScriptedServer(address: "127.0.0.2") { _, peer in peer.respond(json: "2") }
    let second = try ScriptedServer(address: "127.0.0.3", port: first.port) { _, peer in
      peer.respond(json: "3")
    }
    let controller = client(
      URL(string: "http://API.test:\(first.port)"),
      .init(connection: .init(addresses: ["api.test": ["127.0.0.2"]])))
    let elsewhere = TransferOptions(connection: .init(addresses: ["Api.Test": ["127.0.0.9", "127.0.0.3"]]))
    for _ in 0..<2 {
      #expect(try await controller.load(raw()).text == "2")
      #expect(try await controller.load(raw(elsewhere)).text == "3")
    }
    #expect(second.requests.first?.headers["Host"] == "api.test:\(first.port)")
    try await expectFailure(
      .invalidRequest, raw(.init(connection: .init(addresses: ["api.test": ["nowhere"]]))), by: controller)
  }

  @Test func keepAliveIsSetOnTheSocket() async throws {
    func probeIntervals(_ keepAlive: Duration?) async throws -> [Int32] {
      let server = try ScriptedServer.json()
      let controller = client(server.url, .init(connection: .init(keepAlive: keepAlive)))
      try await controller.load(raw())
      defer { withExtendedLifetime((server, controller)) {} }
      return ThisProcess.descriptors.compactMap { socket in
        var peer = sockaddr_in()
        var peerSize = socklen_t(MemoryLayout<sockaddr_in>.size)
        let result = withUnsafeMutableBytes(of: &peer) {
          getpeername(socket, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), &peerSize)
        }
        guard result == 0, Int(peer.sin_port.bigEndian) == server.port else { return nil }
        var (isOn, seconds, size) = (Int32(0), Int32(0), socklen_t(4))
        getsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &isOn, &size)
        getsockopt(socket, Int32(IPPROTO_TCP), TCP_KEEPIDLE, &seconds, &size)
        return isOn == 0 ? nil : seconds
      }
    }
    for (setting, expected) in [(nil, [30]), (.milliseconds(6500), [7]), (Timeouts.never, [])]
      as [(Duration?, [Int32])]
    {
      #expect(try await probeIntervals(setting) == expected)
    }
  }

  @Test func cookiesAreKeptOnlyWhenAskedFor() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.target == "/in" ? 302 : 200, ["Set-Cookie": "id=7; Path=/", "Location": "/"])
    }
    let keeping = client(server.url, .init(keepsCookies: true))
    for controller in [client(server.url), keeping] { try await controller.load(raw("in")) }
    _ = try await keeping.stream(raw()).all()
    try await keeping.load(raw(.init(keepsCookies: false)))
    try await client(server.url, .init(keepsCookies: true)).load(raw())
    #expect(server.requests.map { $0.headers["Cookie"] } == [nil, nil, nil, "id=7", "id=7", nil, nil])
  }

  @Test func optionsMergeFieldByField() {
    let base = TransferOptions(
      timeouts: Timeouts(connect: .seconds(1), idle: .seconds(2)),
      tls: TLSOptions(trust: .file("a"), pins: ["p"]), maxRedirects: 3)
    let merged = TransferOptions(timeouts: Timeouts(idle: .seconds(9)), tls: TLSOptions(pins: [])).merged(
      over: base)
    #expect(
      merged
        == TransferOptions(
          timeouts: Timeouts(connect: .seconds(1), idle: .seconds(9)),
          tls: TLSOptions(trust: .file("a"), pins: []), maxRedirects: 3))
  }
}
