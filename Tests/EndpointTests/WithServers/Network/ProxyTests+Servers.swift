import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ProxyTests {
  func through(_ scheme: String, _ port: Int, password: String? = "sesame", trust: TLSOptions.Trust = .system)
    -> TransferOptions
  {
    Fixtures.trusting.with {
      $0.proxy = .url(
        URL(string: "\(scheme)://127.0.0.1:\(port)")!, username: password.map { _ in "agent" },
        password: password, trust: trust)
    }
  }

  @Test(arguments: [RealServer.proxy, .secureProxy]) func anHTTPProxyForwardsAndTunnels(proxy: RealServer)
    async throws
  {
    let controller = client(
      nil, through(proxy == .proxy ? "http" : "https", proxy.port, trust: .file(Fixtures.tls("ca.pem"))))
    #expect(try await controller.visit(at: RealServer.plain.url).via.contains("tinyproxy"))
    #expect(try await controller.visit(at: RealServer.secure.url).tls == "TLSv1.3")
  }

  @Test func answersThatShareOneOfAnHTTPSProxysRecordsAllArrive() async throws {
    let relay = try ScriptedServer.relay(to: { _ in .secure }, delay: 0.02)
    let options = through("https", RealServer.secureProxy.port, trust: .file(Fixtures.tls("ca.pem")))
    for _ in 0..<4 {
      let controller = client(relay.relayURL, options.with { $0.timeouts.firstByte = .seconds(5) })
      for width in [4, 1, 9, 30] {
        let bodies = try await concurrently(width) { try await controller.load(raw("echo/\($0)")).text }
        #expect(bodies == (0..<width).map { "/echo/\($0)" })
      }
    }
  }

  @Test func anHTTPSProxyIsVerified() async throws {
    let options = through("https", RealServer.secureProxy.port, trust: .file(Fixtures.tls("other-ca.pem")))
    for server in [RealServer.plain, .secure] {
      let error = try await expectFailure(.tls, raw(at: server.url, options))
      #expect(error.tlsFailure == .untrusted)
      #expect(error.description.contains("the proxy's own trust"))
    }
    let trusted = through("https", RealServer.secureProxy.port, trust: .file(Fixtures.tls("ca.pem")))
    let error = try await expectFailure(.tls, raw(at: RealServer.otherAuthority.url, trusted))
    #expect(error.description.contains("TLSOptions.trust"))
  }

  @Test(arguments: ["socks5", "socks5h"]) func aSOCKSProxyCarriesBothSchemes(scheme: String) async throws {
    let inURL = Fixtures.trusting.with {
      $0.proxy = .url(URL(string: "\(scheme)://agent:open%20sesame@127.0.0.1:\(RealServer.socks.port)")!)
    }
    for server in [RealServer.plain, .secure] {
      #expect(try await client(server.url, inURL).visit().host == "127.0.0.1")
      let error = try await expectFailure(
        .proxy, raw(at: server.url, through(scheme, RealServer.socks.port, password: "hush")))
      #expect(!error.requestWasSent && !error.description.contains("hush"))
    }
  }

  @Test(arguments: [RealServer.plain, .secure]) func a407IsTheProxysRefusal(server: RealServer) async throws {
    #expect(
      try await expectFailure(
        .proxy, raw(at: server.url, through("http", RealServer.proxy.port, password: nil))
      ).description.contains("407"))
  }

  @Test func aProxyThatIsDownOrCannotReachTheServerIsNotResponding() async throws {
    let (badGateway, cutting) = (
      try ScriptedServer.json(status: 502), try ScriptedServer.raw { peer, _ in _ = peer.readSome() }
    )
    let dead = try #require(try ScriptedServer.deadURL().port)
    for options in [through("http", dead), through("http", badGateway.port), through("socks5", cutting.port)]
    {
      #expect(
        try await !expectFailure(.notResponding, raw(at: RealServer.secure.url, options)).requestWasSent)
    }
    let nowhere = URL(string: "https://127.0.0.1:\(dead)")
    try await expectFailure(.notResponding, raw(at: nowhere, through("http", RealServer.proxy.port)))
    try await expectFailure(
      .notResponding, raw(at: nowhere, through("socks5", RealServer.socks.port, password: "open sesame")))
    try await expectFailure(.invalidRequest, raw(at: nowhere, through("ftp", dead)))
  }
}
