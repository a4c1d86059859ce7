import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ValidationTests {
  @Test func soundSettingsPassWithoutAConnection() async throws {
    let (proxy, entries) = (try ScriptedServer.json(), Shared<[LogEntry]>())
    var options = TransferOptions(
      tls: TLSOptions(
        trust: .systemPlus(.file(Fixtures.tls("ca.pem"))), identity: Fixtures.identity("alice"),
        pins: [LoadingTests.pin],
        ciphers: ["ECDHE-ECDSA-AES128-GCM-SHA256", "!aNULL"], tls13Ciphers: ["TLS_AES_128_GCM_SHA256"],
        curves: ["X25519"],
        revocationList: Fixtures.tls("ca.crl"), requiresOCSPStapling: true),
      proxy: .url(proxy.tlsURL),
      connection: ConnectionOptions(httpVersion: .cleartextHTTP2, localInterface: "lo"), keepsCookies: true)
    try await CurlTransport(options: options, log: entries.append).validate()
    options.tls.identity = .pkcs12(file: Fixtures.tls("alice.p12"), password: "sesame")
    options.connection.localInterface = "127.0.0.2"
    try await CurlTransport(options: options, log: entries.append).validate()
    try await CurlTransport(log: entries.append).validate()
    #expect(proxy.connectionCount == 0)
    #expect(entries.value.map(\.message) == [])
  }

  @Test func everyFaultIsReportedAtOnce() async throws {
    let options = TransferOptions(
      timeouts: Timeouts(connect: .zero, total: .seconds(-1)),
      tls: TLSOptions(
        trust: .file("/nonexistent/ca.pem"),
        identity: .files(certificate: Fixtures.tls("expired.pem"), key: Fixtures.tls("bob.key")),
        pins: ["first", LoadingTests.pin, "second"], minimumVersion: .v1_3, maximumVersion: .v1_2,
        ciphers: ["NO-SUCH"],
        tls13Ciphers: ["NO_SUCH"], curves: ["X25519", "P-1"], revocationList: Fixtures.tls("ca.pem")),
      proxy: .url(URL(string: "ftp://proxy")!), maxBodyBytes: -1,
      connection: ConnectionOptions(connectTo: "a/b", addresses: ["a": ["x"]], localInterface: "nosuch0"),
      addressPolicy: .only(["10.0.0.0/33", "10.0.0.0/8", "ten"]))
    expect(
      try await problems(of: CurlTransport(options: options, maxConnections: 0)),
      toBe: [
        ("maxConnections", "above zero"), ("timeouts.connect", "zero"), ("timeouts.total", "negative"),
        ("maxBodyBytes", "negative"),
        ("tls.trust", "cannot open /nonexistent/ca.pem"), ("tls.identity", "does not match"),
        ("tls.identity", "expired at 2020-01-02"),
        ("tls.pins", "first"), ("tls.pins", "second"), ("tls.maximumVersion", "below"),
        ("tls.ciphers", "NO-SUCH"),
        ("tls.tls13Ciphers", "NO_SUCH"), ("tls.curves", "offer P-1"),
        ("tls.revocationList", "no revocation list"), ("proxy", "scheme"),
        ("connection.connectTo", "a/b"), ("connection.addresses", "\"a\""),
        ("connection.localInterface", "nosuch0"),
        ("addressPolicy", "/33"), ("addressPolicy", "ten"), ("addressPolicy", "bypass"),
      ])
  }

  @Test func bothFilesOfAnIdentityAndAProxysTrustAreLookedAt() async throws {
    let options = TransferOptions(
      tls: TLSOptions(identity: .files(certificate: "/no/cert", key: "/no/key")),
      proxy: .url(RealServer.secureProxy.url, trust: .directory("/no/folder")),
      connection: ConnectionOptions(localInterface: "192.0.2.77"))
    expect(
      try await problems(of: CurlTransport(options: options)),
      toBe: [
        ("tls.identity", "/no/cert"), ("tls.identity", "/no/key"), ("proxy.trust", "/no/folder"),
        ("connection.localInterface", "192.0.2.77"),
      ])
  }

  @Test func datesAreJudged() async throws {
    let (time, warnings) = (MovableTime(), Shared<[String]>())
    let options = Fixtures.trusting.with {
      $0.tls.identity = .pkcs12(file: Fixtures.tls("alice.p12"), password: "sesame")
      $0.tls.revocationList = Fixtures.tls("ca.crl")
      $0.tls.ciphers = ["NO-SUCH", "ECDHE-ECDSA-AES128-GCM-SHA256"]
    }
    let transport = time.transport(options) { warnings.append($0.message) }
    time.skip(6.5 * 86400)
    try await transport.validate()
    #expect(
      warnings.value.map { $0.prefix(45) } == [
        "tls.ciphers: this OpenSSL does not offer NO-S", "our client certificate (CN=alice) expires in ",
      ])
    time.skip(86400)
    expect(
      try await problems(of: transport),
      toBe: [
        ("tls.identity", "CN=alice expired"), ("tls.trust", "no authority"), ("tls.revocationList", "stale"),
      ])
    time.skip(-9 * 86400)
    expect(
      try await problems(of: transport), toBe: [("tls.identity", "not valid before"), ("tls.trust", "clock")])
  }

  @Test func aWeakKeyIsFound() async throws {
    let file = try Fixtures.newFolder() / "weak.pem"
    try shell("openssl req -x509 -newkey rsa:512 -nodes -subj /CN=weak -keyout - -out -").write(to: file)
    let options = TransferOptions(tls: TLSOptions(identity: .files(certificate: file.path, key: file.path)))
    expect(try await problems(of: CurlTransport(options: options)), toBe: [("tls.identity", "too weak")])
  }

  @Test func anExpiredIssuerIsNamedInOurChainAndInAServers() async throws {
    let folder = try Fixtures.newFolder()
    try shell(
      """
      cd \(Fixtures.tls(""))
      openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=leaf -keyout \(folder.path)/key |
        openssl x509 -req -CA expired.pem -CAkey expired.key -set_serial 1 -days 30 | cat - expired.pem >\(folder.path)/chain
      """)
    let identity = TLSOptions.Identity.files(certificate: folder.path + "/chain", key: folder.path + "/key")
    expect(
      try await problems(of: CurlTransport(options: Fixtures.trusting.with { $0.tls.identity = identity })),
      toBe: [("tls.identity", "CN=expired expired")])

    var facts = FailureFacts(.curl(60, detail: "certificate has expired"), stage: .handshaking)
    facts.peerCertificates = [("leaf", Date.distantFuture), ("issuer", Date(timeIntervalSince1970: 1))].map {
      TLSDetails.Certificate(
        subject: $0, issuer: "", names: [], notBefore: Date(timeIntervalSince1970: 0), notAfter: $1, pin: "")
    }
    #expect(FailureClassifier.classify(facts).description.contains("That of issuer is valid from"))
  }

  @Test(arguments: [
    (["MAX_HEADER_BYTES": "0"], "maxHeaderBytes", "that small"),
    (
      ["ADDRESS_POLICY": "publicOnly", "CONNECTION_CONNECT_TO": "127.0.0.1:1"], "connection.connectTo",
      "forbids"
    ),
    (["CONNECTION_FAMILY": "ipv6", "CONNECTION_ADDRESSES": "a=127.0.0.1"], "connection.addresses", "family"),
    (
      ["TLS_TRUST": Fixtures.tls("expired.pem") + "," + Fixtures.tls("./expired.pem")], "tls.trust",
      "no authority"
    ),
  ])
  func settingsThatNoRequestCouldPassAreRefused(variables: [String: String], setting: String, cause: String)
    async throws
  {
    expect(
      try await problems(of: CurlTransport(options: TransferOptions(environment: variables, prefix: ""))),
      toBe: [(setting, cause)])
  }
}
