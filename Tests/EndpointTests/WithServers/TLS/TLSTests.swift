import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TLSTests {
  let controller = client(RealServer.secure.url, Fixtures.trusting)

  func visit(_ tls: TLSOptions) async throws -> Visit {
    try await controller.visit(TransferOptions(tls: tls))
  }

  func refusal(_ tls: TLSOptions = TLSOptions(), at server: RealServer = .secure) async throws
    -> TransportError.TLSFailure?
  {
    try await expectFailure(.tls, raw("whoami", at: server.url, TransferOptions(tls: tls)), by: controller)
      .tlsFailure
  }

  func pin(of name: String) throws -> String {
    try shell("openssl pkey -in \(Fixtures.tls(name)).key -pubout -outform der | openssl sha256 -binary")
      .base64EncodedString()
  }

  @Test func everyFormOfTrustWorks() async throws {
    let (folder, text) = (try Fixtures.newFolder(), try Fixtures.tlsText("ca.pem"))
    try text.bytes.write(to: folder / "any name")
    try "Not a certificate.".bytes.write(to: folder / "README")
    let der = try Fixtures.newFolder() / "ca.der"
    try shell("openssl x509 -outform der", input: text.bytes).write(to: der)
    let typed = [
      "\u{FEFF}" + text.replacing("\n", with: "\r\n"), text.replacing("\n", with: "\\n"),
      text.replacing("\n", with: "\n  "), text.replacing("\n", with: " "),
    ]
    for trust in [.directory(folder.path), .file(der.path), .systemPlus(.pem(text))]
      + typed.map(TLSOptions.Trust.pem)
    {
      #expect(try await visit(TLSOptions(trust: trust)).tls == "TLSv1.3")
    }
    #expect(try await refusal(TLSOptions(trust: .system)) == .untrusted)
  }

  @Test(arguments: ["SSL_CERT_FILE", "SSL_CERT_DIR"]) func systemTrustHonoursTheEnvironment(name: String)
    async
  {
    await #expect(processExitsWith: .success) { [name = name as String] in
      let folder = try Fixtures.newFolder()
      try Fixtures.tlsText("ca.pem").bytes.write(to: folder / "ca.pem")
      setenv(name, name == "SSL_CERT_DIR" ? "/none:" + folder.path : (folder / "ca.pem").path, 1)
      let (controller, other) = (
        client(RealServer.secure.url), TLSOptions.Trust.file(Fixtures.tls("other-ca.pem"))
      )
      #expect(try await controller.visit().tls == "TLSv1.3")
      #expect(try await controller.visit(.init(tls: TLSOptions(trust: .systemPlus(other)))).tls == "TLSv1.3")
      try await controller.load(
        raw(at: RealServer.otherAuthority.url, .init(tls: TLSOptions(trust: .systemPlus(other)))))
      try await expectFailure(.tls, raw(.init(tls: TLSOptions(trust: other))), by: controller)
    }
  }

  @Test(arguments: [
    (RealServer.expired, TransportError.TLSFailure.expired), (.wrongHost, .wrongHost),
    (.otherAuthority, .untrusted),
  ])
  func aBadCertificateNamesItsCheck(server: RealServer, check: TransportError.TLSFailure) async throws {
    let error = try await expectFailure(.tls, raw(at: server.url), by: controller)
    #expect(error.tlsFailure == check && error.curlCode == 60 && !error.requestWasSent)
  }

  @Test(arguments: ["crl.example", "alert", "certificate.expired.example"])
  func aHostsNameIsNotTakenForTheCause(host: String) async throws {
    let deadPort = try #require(try ScriptedServer.deadURL().port)
    let options = TransferOptions(connection: .init(addresses: [host: ["127.0.0.1"]]))
    func load(port: Int) -> Endpoint<Data> { raw(at: URL(string: "https://\(host):\(port)"), options) }
    #expect(
      try await expectFailure(.tls, load(port: RealServer.secure.port), by: controller).tlsFailure
        == .wrongHost)
    #expect(
      try await expectFailure(.tls, load(port: RealServer.otherAuthority.port), by: controller).tlsFailure
        != .revocation)
    try await expectFailure(.notResponding, load(port: deadPort), by: controller)
  }

  @Test func aPlainPortIsAFailedHandshake() async throws {
    let url = URL(string: "https://127.0.0.1:\(RealServer.plain.port)")
    #expect(try await expectFailure(.tls, raw(at: url), by: controller).tlsFailure == .handshake)
  }

  @Test func aRevocationListIsChecked() async throws {
    let tls = TLSOptions(revocationList: Fixtures.tls("ca.crl"))
    try await controller.load(raw(at: RealServer.revoked.url))
    #expect(try await refusal(tls, at: .revoked) == .revocation)
    #expect(try await visit(tls).tls == "TLSv1.3")
  }

  @Test func staplingCanBeRequired() async throws {
    let stapled = TransferOptions(
      tls: TLSOptions(requiresOCSPStapling: true), connection: .init(maxIdleTime: .zero))
    for _ in 0..<2 {
      #expect(try await controller.response(raw(at: RealServer.stapling.url, stapled)).statusCode == 204)
    }
    #expect(try await refusal(stapled.tls) == .revocation)
  }

  @Test func everyFormOfIdentityWorks() async throws {
    let (certificate, bundle) = (Fixtures.tls("alice.pem"), URL(fileURLWithPath: Fixtures.tls("alice.p12")))
    let both = try Fixtures.newFolder() / "both.pem"
    try (Fixtures.tlsText("alice.key") + Fixtures.tlsText("alice.pem")).bytes.write(to: both)
    let identities: [TLSOptions.Identity] = [
      Fixtures.identity("alice"), .files(certificate: both.path, key: both.path),
      .pem(certificate: try Fixtures.tlsText("alice.pem"), key: try Fixtures.tlsText("alice.key")),
      .files(certificate: certificate, key: Fixtures.tls("alice-encrypted.key"), password: "sesame"),
      .files(certificate: certificate, key: Fixtures.tls("alice-legacy.key"), password: "sesame"),
      .pkcs12(file: bundle.path, password: "sesame"),
      .pkcs12(data: try #require(bundle.contents), password: "sesame"),
    ]
    for identity in identities {
      #expect(try await visit(TLSOptions(identity: identity)).client == "CN=alice")
    }
    #expect(
      try await [visit(TLSOptions(identity: Fixtures.identity("bob"))).client, visit(TLSOptions()).client]
        == ["CN=bob", ""])
  }

  @Test func unusableFilesAreNamed() async throws {
    let (certificate, encrypted) = (Fixtures.tls("alice.pem"), Fixtures.tls("alice-encrypted.key"))
    let identities: [TLSOptions.Identity] = [
      .files(certificate: certificate, key: "/none.key"),
      .files(certificate: certificate, key: Fixtures.tls("bob.key")),
      .files(certificate: certificate, key: encrypted),
      .files(certificate: certificate, key: encrypted, password: "wrong"),
      .pkcs12(file: Fixtures.tls("alice.p12"), password: "wrong"), .pkcs12(data: Data()),
      .pem(certificate: "", key: ""),
    ]
    let trusts: [TLSOptions.Trust] = [
      .file("/none.pem"), .file(Fixtures.tls("ca.key")), .file("/"), .directory("/none"), .pem(""),
    ]
    for tls in identities.map({ TLSOptions(identity: $0) }) + trusts.map({ TLSOptions(trust: $0) }) + [
      TLSOptions(revocationList: certificate)
    ] {
      #expect(try await refusal(tls) == .unreadableFile)
    }
    #expect(
      try await expectFailure(.tls, raw(.init(tls: TLSOptions(trust: .file("/none.pem")))), by: controller)
        .description.contains("/none.pem: No such file"))
  }

  @Test(arguments: [RealServer.strictTLS12, .strictTLS13]) func aRefusedClientCertificateIsNamed(
    server: RealServer
  ) async throws {
    #expect(try await refusal(at: server) == .clientCertificateRefused)
    #expect(
      try await refusal(TLSOptions(identity: Fixtures.identity("stranger")), at: server)
        == .clientCertificateRefused)
    #expect(
      try await controller.response(
        raw(at: server.url, .init(tls: TLSOptions(identity: Fixtures.identity("alice"))))
      ).statusCode == 200)
  }

  /// In TLS 1.3 the refusal comes after our side of the handshake, and races with our first writes.
  @Test(arguments: [RealServer.strictHTTP2, .strictTLS13], [0, 300_000])
  func aRefusalIsNamedWhicheverComesFirst(server: RealServer, bodySize: Int) async throws {
    let controller = client(
      server.url, Fixtures.trusting.with { $0.tls.identity = Fixtures.identity("stranger") })
    var causes: [TransportError.TLSFailure?] = []
    for _ in 0..<8 {
      causes += try await concurrently(3) { _ in
        try await failure {
          try await controller.load(bodySize == 0 ? raw() : raw(method: .post, body: Data(count: bodySize)))
        }.tlsFailure
      }
    }
    #expect(Set(causes) == [.clientCertificateRefused])
  }

  @Test func aClientCertificateDoesNotFollowARedirectToAnotherOrigin() async throws {
    let controller = client(nil, Fixtures.trusting.with { $0.tls.identity = Fixtures.identity("alice") })
    for (host, expected) in [("127.0.0.1", "CN=alice"), ("localhost", "")] {
      let url = URL(
        string: "\(RealServer.secure.url)/redirect?to=https://\(host):\(RealServer.secure.port)/whoami")
      #expect(try await controller.load(CodableEndpoint<Visit>(serverUrl: url)).client == expected)
    }
  }

  @Test func pinsAreCheckedAlsoBesideAWarmConnection() async throws {
    let (right, wrong) = (try pin(of: "server"), try pin(of: "alice"))
    let hex = try #require(Data(base64Encoded: right)).map { String(format: "%02X", $0) }.joined(
      separator: ":")
    for pins in [[], [wrong, right], ["sha256/" + right], ["sha256//\(right)\n"], [hex]] {
      #expect(try await visit(TLSOptions(pins: pins)).tls == "TLSv1.3")
    }
    #expect(try await refusal(TLSOptions(pins: [wrong])) == .pin)
    #expect(try await refusal(TLSOptions(trust: .dangerouslyAcceptAnyCertificate, pins: [wrong])) == .pin)
    #expect(try await refusal(TLSOptions(pins: ["/etc/hostname"])) == .unsupportedOption)
  }

  @Test func versionsCiphersAndCurvesAreHonoured() async throws {
    let old = try await visit(TLSOptions(maximumVersion: .v1_2, ciphers: ["ECDHE-ECDSA-CHACHA20-POLY1305"]))
    #expect(old.tls == "TLSv1.2" && old.cipher == "ECDHE-ECDSA-CHACHA20-POLY1305")
    let new = try await visit(
      TLSOptions(minimumVersion: .v1_3, tls13Ciphers: ["TLS_AES_128_GCM_SHA256"], curves: ["P-384"]))
    #expect(new.cipher == "TLS_AES_128_GCM_SHA256" && new.curve == "secp384r1")
    #expect(try await refusal(TLSOptions(minimumVersion: .v1_3), at: .tls12Only) == .version)
    #expect(try await refusal(TLSOptions(maximumVersion: .v1_2), at: .strictTLS13) == .version)
    #expect(try await refusal(TLSOptions(minimumVersion: .v1_3, maximumVersion: .v1_2)) == .version)
    #expect(
      try await refusal(TLSOptions(ciphers: ["ECDHE-ECDSA-CHACHA20-POLY1305"]), at: .tls12Only) == .handshake)
    for tls in [
      TLSOptions(ciphers: ["NONSENSE"]), TLSOptions(tls13Ciphers: ["NONSENSE"]),
      TLSOptions(curves: ["NONSENSE"]), TLSOptions(curves: ["P-256\0"]),
    ] {
      #expect(try await refusal(tls) == .unsupportedOption)
    }
  }

  @Test func connectingElsewhereStillVerifiesTheURLsName() async throws {
    let port = RealServer.secure.port
    #expect(
      try await controller.visit(
        at: URL(string: "https://service.test"), .init(connection: .init(connectTo: "127.0.0.1:\(port)"))
      ).host == "service.test")
    let other = raw(
      at: URL(string: "https://other.test:\(port)"), .init(connection: .init(connectTo: "127.0.0.1")))
    #expect(try await expectFailure(.tls, other, by: controller).tlsFailure == .wrongHost)
  }

  @Test func noEmptyValueTurnsVerificationOff() async throws {
    let empty: [TLSOptions.Trust] = [
      .init(policy: .verify([])), .pem(""), .file(""), .directory(""),
      .directory(try Fixtures.newFolder().path),
    ]
    for trust in empty {
      #expect(try await refusal(TLSOptions(trust: trust)) == .unreadableFile)
    }
    #expect(try await refusal(TLSOptions(trust: .systemPlus(.dangerouslyAcceptAnyCertificate))) == .untrusted)
  }

  @Test(arguments: [
    ("OpenSSL/3.0.2", true), ("quictls/3.1.4", true), ("(GnuTLS/3.8.9) LibreSSL/4.0", true),
    ("AWS-LC/1.0", true),
    ("BoringSSL", true), ("(OpenSSL/3.5.1) GnuTLS/3.8.9", false), ("mbedTLS/3.6", false), ("", false),
  ])
  func onlyOpenSSLsFamilyIsGivenAClientCertificate(version: String, isGiven: Bool) {
    let tls = TLSOptions(identity: Fixtures.identity("alice"))
    #expect(((try? TLSBackend(version).requireSupport(for: tls)) != nil) == isGiven)
  }

  @Test func turningVerificationOffLogsAWarning() async throws {
    let log = Shared<[LogEntry]>()
    let controller = client(
      RealServer.expired.url, .init(tls: TLSOptions(trust: .dangerouslyAcceptAnyCertificate)), log: log.append
    )
    for _ in 0..<2 { try await controller.load(raw()) }
    #expect(log.value.filter { $0.level == .warning && $0.message.contains("not being verified") }.count == 1)
  }

  /// A TLS 1.3 ticket is spent by the first handshake that ends, so there the count depends on timing.
  @Test(arguments: [(TLSOptions.Version.v1_2, 16), (.v1_3, 1)])
  func concurrentConnectionsResumeAnEarlierOnesSession(version: TLSOptions.Version, leastCount: Int)
    async throws
  {
    let controller = client(
      RealServer.secureHTTP1.url,
      Fixtures.trusting.with {
        $0.connection.maxIdleTime = .zero
        $0.tls.maximumVersion = version
      })
    _ = try await controller.visit()
    let resumedCount = try await concurrently(16) { _ in try await controller.visit() }.count {
      $0.resumed == "r"
    }
    #expect(resumedCount >= leastCount)
  }
}
