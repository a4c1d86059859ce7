import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ConnectionTests {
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
