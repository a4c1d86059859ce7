import Endpoint
import EndpointCurlEngine
import ServerSupport
import TestSupport
import Testing

extension TLSDetailsTests {
  var recording: TransferOptions { Fixtures.trusting.with { $0.tls.recordsDetails = true } }

  func pin(of name: String) throws -> String {
    try shell(
      "openssl x509 -in \(Fixtures.tls(name)) -pubkey -noout | openssl pkey -pubin -outform der | openssl sha256 -binary | base64"
    )
    .text.trimmingPasteMarks
  }

  @Test(arguments: [RealServer.secure, .secureHTTP1]) func newAndReusedConnectionsShowTheirTLS(
    server: RealServer
  ) async throws {
    let controller = client(server.url, recording)
    for isReused in [false, true] {
      let response = try await controller.response(CodableEndpoint<Visit>(pathPrefix: "whoami"))
      let tls = try #require(response.metrics.tls)
      #expect(response.metrics.isConnectionReused == isReused)
      #expect("\(tls.version)" == response.payload.tls)
      #expect(tls.cipher == response.payload.cipher)
      let leaf = try #require(tls.certificates.first)
      #expect(leaf.subject == "CN=server")
      #expect(leaf.issuer == "CN=Endpoint test ca")
      #expect(leaf.names == ["localhost", "service.test", "*.scripted.localhost", "127.0.0.1"])
      #expect(try leaf.pin == pin(of: "server.pem"))
      #expect(leaf.notAfter.timeIntervalSince(leaf.notBefore) == 7 * 86400)
      #expect(leaf.notBefore <= Date() && Date() < leaf.notAfter)
    }
    #expect(try await controller.stream(raw("whoami")).metrics.tls != nil)
    #expect(try await client(server.url, Fixtures.trusting).response(raw("whoami")).metrics.tls == nil)
  }

  @Test(arguments: [TLSOptions.Version.v1_2, .v1_3]) func aResumedSessionHasTheWholeChain(
    version: TLSOptions.Version
  ) async throws {
    let controller = client(RealServer.stapling.url, recording.with { $0.tls.maximumVersion = version })
    for _ in 1...3 {
      let metrics = try await controller.response(raw(headers: ["Connection": "close"])).metrics
      #expect(!metrics.isConnectionReused)
      #expect(metrics.tls?.version == version)
      #expect(metrics.tls?.certificates.map(\.subject) == ["CN=server", "CN=Endpoint test ca"])
    }
  }

  @Test func behindAnHTTPSProxyItIsTheServersTLS() async throws {
    let options = recording.with {
      $0.proxy = .url(
        RealServer.secureProxy.url, username: "agent", password: "sesame",
        trust: .file(Fixtures.tls("ca.pem")))
    }
    #expect(
      try await client(RealServer.revoked.url, options).response(raw()).metrics.tls?.certificates.first?
        .subject == "CN=revoked")
    #expect(try await client(RealServer.plain.url, options).response(raw("whoami")).metrics.tls == nil)
  }

  @Test(arguments: [
    (RealServer.expired, "CN=expired", "to 2020-01-02T00:00:00"),
    (.wrongHost, "CN=wrong-host", "another host"),
    (.otherAuthority, "CN=other-server", "issued by CN=Endpoint test other-ca"),
    (.strictTLS12, "CN=server", "client certificate"),
    (.strictTLS13, "CN=server", "client certificate"),
  ])
  func aFailureShowsTheChain(server: RealServer, subject: String, text: String) async throws {
    let error = try await expectFailure(.tls, raw(at: server.url, recording))
    #expect(error.metrics?.tls?.certificates.first?.subject == subject)
    #expect(error.metrics?.tls?.cipher.isEmpty == false)
    #expect("\(error)".contains(text), "\(error)")
  }

  @Test func aPinFailureShowsAPinThatWorks() async throws {
    let error = try await expectFailure(
      .tls, raw(at: RealServer.secure.url, Fixtures.trusting.with { $0.tls.pins = [LoadingTests.pin] }))
    let seen = String("\(error)".suffix(45).dropLast())
    #expect(try seen == pin(of: "server.pem"))
    #expect(error.metrics?.tls == nil)
    _ = try await client(RealServer.secure.url, Fixtures.trusting.with { $0.tls.pins = [seen] }).visit()
  }

  @Test(arguments: [false, true]) func aCertificateNearItsEndIsWarnedOfOnceADay(isBundle: Bool) async throws {
    let (time, warnings) = (MovableTime(), Shared<[String]>())
    let options = recording.with {
      $0.tls.identity =
        isBundle ? .pkcs12(file: Fixtures.tls("alice.p12"), password: "sesame") : Fixtures.identity("alice")
    }
    let controller = Controller(
      defaultServerUrl: RealServer.secure.url,
      transport: time.transport(options) { if $0.level == .warning { warnings.append($0.message) } })
    // Both certificates are for seven days, of which at most a few hours have passed.
    for (days, count) in [(0, 0), (6, 0), (0.4, 2), (0.2, 2), (0.9, 4)] {
      time.skip(days * 86400)
      try await concurrently(4) { _ in try await controller.visit() }
      #expect(warnings.value.count == count, "after \(days) more days: \(warnings.value)")
    }
    for text in [
      "our client certificate (CN=alice) expires in",
      "the certificate of \(RealServer.secure.url) (CN=server) expires in", "(CN=alice) expired",
    ] {
      #expect(warnings.value.count { $0.contains(text) } == 1, "\(warnings.value)")
    }
  }

  @Test func aKeyLogIsWrittenAndWarnedOfOnce() async {
    await #expect(processExitsWith: .success) {
      let (file, warnings) = (try Fixtures.newFolder() / "keys", Shared<[String]>())
      setenv("SSLKEYLOGFILE", file.path, 1)
      let controller = client(nil, Fixtures.trusting) {
        if $0.level == .warning { warnings.append($0.message) }
      }
      _ = try await controller.visit(at: RealServer.plain.url)
      #expect(warnings.value == [])
      for server in [RealServer.secure, .secureHTTP1] { _ = try await controller.visit(at: server.url) }
      #expect(warnings.value.count == 1)
      #expect(warnings.value.first?.hasPrefix("SSLKEYLOGFILE is set") == true)
      #expect(file.contents?.text.contains("CLIENT_TRAFFIC_SECRET") == true)
    }
  }
}
