import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct ConnectionTests {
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

  @Test(arguments: [1, 128]) func http2MultiplexesOneConnection(cap: Int) async throws {
    let arrived = Shared(0)
    let server = try ScriptedServer { _, peer in
      arrived.increment()
      // Answers only once all are in flight together.
      for _ in 0..<1000 where arrived.value < 40 { peer.pause(0.01) }
      peer.respond(arrived.value == 40 ? 200 : 500)
    }
    let transport = CurlTransport(options: Fixtures.trusting, maxConnectionsPerHost: cap)
    let controller = Controller(defaultServerUrl: server.secureURL, transport: transport)
    if cap == 1 { _ = try await controller.visit(at: RealServer.secure.url) }
    let metrics = try await concurrently(40) { _ in try await controller.response(raw()).metrics }
    #expect(metrics.allSatisfy { $0.httpVersion == .http2 } && transport.statistics.connectionsMade == 1)
  }

  @Test func theVersionCanBeChosen() async throws {
    let controller = client(nil, Fixtures.trusting)
    #expect(
      try await controller.visit(at: RealServer.secure.url, .init(connection: .init(httpVersion: .http1Only)))
        .http == "HTTP/1.1")
    #expect(try await controller.visit(at: RealServer.secure.url).http == "HTTP/2.0")
    let cleartext = client(
      RealServer.cleartextHTTP2.url, .init(connection: .init(httpVersion: .cleartextHTTP2)))
    for _ in 0..<3 {
      #expect(
        try await concurrently(5) { _ in try await cleartext.visit().http }.allSatisfy { $0 == "HTTP/2.0" })
    }
  }

  @Test(arguments: [("gzip", "gzip"), ("br", "brotli"), ("zstd", "zstd")])
  func codingsAreOfferedAndUndone(coding: String, tool: String) async throws {
    let plain = String(repeating: "endpoint ", count: 5000).bytes
    let packed = try shell("\(tool) -c", input: plain)
    let server = try ScriptedServer { _, peer in peer.respond(200, ["Content-Encoding": coding], body: packed)
    }
    let controller = client(server.url)
    // Not every build of libcurl has every coding, and one that is not offered must fail and not pass as the body.
    let result = try? await controller.load(raw())
    let isOffered = server.requests[0].headers["Accept-Encoding"]?.contains(coding) == true
    #expect(result == (isOffered ? plain : nil))
    #expect(
      isOffered == ["gzip": true, "br": LinkedLibcurl.hasBrotli, "zstd": LinkedLibcurl.hasZstd][coding])
    #expect(try await controller.load(raw(.init(decompresses: false))) == packed)
    #expect(server.requests[1].headers["Accept-Encoding"] == nil)
    #expect((try? await controller.load(raw(headers: ["Accept-Encoding": coding]))) == result)
  }

  @Test func aUnixSocketIsUsedInsteadOfTheHost() async throws {
    let controller = client(
      URL(string: "http://daemon.test"), .init(unixSocket: Fixtures.folder + "/nginx.sock"))
    let visit = try await controller.visit()
    #expect(visit.address == "unix:" && visit.host == "daemon.test")
    try await expectFailure(
      .notResponding, raw(.init(unixSocket: Fixtures.folder + "/none.sock")), by: controller)
    try await expectFailure(
      .invalidRequest, raw(.init(unixSocket: String(repeating: "a", count: 200))), by: controller)
    try await expectFailure(
      .invalidRequest, raw(.init(unixSocket: Fixtures.folder + "/nginx.sock\0x")), by: controller)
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

  @Test func theFamilyAndTheLocalAddressCanBeChosen() async throws {
    let (port, controller) = (RealServer.plain.port, client())
    let both = ["both.test": ["::1", "127.0.0.1"]]
    #expect(
      try await controller.visit(
        at: URL(string: "http://both.test:\(port)"), .init(connection: .init(addresses: both, family: .ipv4))
      ).address == "127.0.0.1")
    try await expectFailure(
      .notResponding,
      raw(
        at: URL(string: "http://both.test:\(port)"), .init(connection: .init(addresses: both, family: .ipv6)))
    )
    #expect(
      try await controller.visit(
        at: RealServer.plain.url, .init(connection: .init(localInterface: "127.0.0.7"))
      ).address == "127.0.0.7")
    #expect(
      try await controller.visit(at: RealServer.plain.url, .init(connection: .init(localInterface: "lo")))
        .address == "127.0.0.1")
    try await expectFailure(
      .invalidRequest, raw(at: RealServer.plain.url, .init(connection: .init(localInterface: "nothing0"))))
    #expect(try await controller.visit(at: URL(string: "http://LocalHost:\(port)")).host == "localhost")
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

  @Test func idleAndOldConnectionsAreLetGo() async throws {
    let server = try ScriptedServer.json()
    let idle = client(server.url, .init(connection: .init(maxIdleTime: .milliseconds(100))))
    try await idle.load(raw())
    try await eventually("the idle connection to close") { server.openCount == 0 }
    let aging = client(
      RealServer.secure.url, Fixtures.trusting.with { $0.connection.maxAge = .milliseconds(200) })
    let first = try await aging.visit().connection
    try await eventually("a busy connection to be replaced") { try await aging.visit().connection != first }
    let fresh = client(RealServer.plain.url, .init(connection: .init(maxIdleTime: .zero)))
    #expect(try await fresh.visit().connection != fresh.visit().connection)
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

  @Test func escapesAreSentAsTheyWereSigned() async throws {
    let server = try ScriptedServer.json()
    let transport = CurlTransport(options: Fixtures.trusting)
    func send(_ url: String, _ options: TransferOptions = TransferOptions()) async throws -> String {
      try await transport.send(TransportRequest(url: RequestURL(url), options: options)).body.text
    }
    // A plain target follows, on the same handle.
    for target in ["/echo/a%2fb%c3%A9/c?sig=x%2fy", "/echo/plain?a=b"] {
      for real in [RealServer.plain, .secure] {
        #expect(try await send("\(real.url)" + target) == target)
      }
      _ = try await send("\(server.url)" + target)
      #expect(server.requests.last?.target == target)
      _ = try await send("http://signed.test" + target, .init(proxy: .url(server.url)))
      #expect(server.requests.last?.target == "http://signed.test" + target)
    }
  }
}
