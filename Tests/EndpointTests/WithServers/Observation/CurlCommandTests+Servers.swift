import Endpoint
import ServerSupport
import TestSupport
import Testing

@testable import EndpointCurlEngine

extension CurlCommandTests {
  @Test(arguments: ["files", "memory", "odd names", "DER", "PKCS#12", "encrypted"])
  func itRunsAgainstNginxWithMutualTLS(form: String) async throws {
    let folder = try Fixtures.newFolder() / "it's $(a): b"
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: false)
    func place(_ name: String, _ bytes: Data) throws -> String {
      try bytes.write(to: folder / name)
      return (folder / name).path
    }
    let (authority, certificate, key) = try (
      Fixtures.tlsText("ca.pem"), Fixtures.tlsText("alice.pem"), Fixtures.tlsText("alice.key")
    )
    var tls = TLSOptions(
      trust: .file(Fixtures.tls("ca.pem")), identity: Fixtures.identity("alice"), maximumVersion: .v1_2,
      ciphers: ["ECDHE-ECDSA-CHACHA20-POLY1305"], revocationList: Fixtures.tls("ca.crl"))
    switch form {
    case "memory":
      (tls.trust, tls.identity) = (.systemPlus(.pem(authority)), .pem(certificate: certificate, key: key))
    case "odd names":
      _ = try place("ca", authority.bytes)
      (tls.trust, tls.identity) = try (
        .directory(folder.path),
        .files(certificate: place(".c", certificate.bytes), key: place(".k", key.bytes))
      )
    case "DER":
      tls.identity = try .files(
        certificate: place("c", shell("openssl x509 -outform der", input: certificate.bytes)),
        key: place("k", shell("openssl pkey -outform der", input: key.bytes)))
    case "PKCS#12": tls.identity = .pkcs12(file: Fixtures.tls("alice.p12"), password: "sesame")
    case "encrypted":
      tls.identity = .files(
        certificate: Fixtures.tls("alice.pem"), key: Fixtures.tls("alice-encrypted.key"), password: "sesame\n"
      )
    default: break
    }
    let options = TransferOptions(
      tls: tls,
      connection: ConnectionOptions(httpVersion: .http1Only, addresses: ["service.test": ["127.0.0.1"]]))
    let text = try await command(
      raw("whoami", at: URL(string: "https://service.test:\(RealServer.secure.port)")), options)
    let visit = try JSONDecoder().decode(Visit.self, from: run(text))
    #expect(
      [visit.client, visit.tls, visit.cipher, visit.http, visit.host] == [
        "CN=alice", "TLSv1.2", "ECDHE-ECDSA-CHACHA20-POLY1305", "HTTP/1.1", "service.test",
      ])
    #expect(text.contains("PRIVATE KEY") == ["memory", "DER"].contains(form))
  }

  @Test func itFailsWhereTheTransportWould() async throws {
    let cases = [
      (RealServer.secure, TLSOptions(pins: [LoadingTests.pin]), "(90)"),
      (.otherAuthority, TLSOptions(), "(60)"),
      (.revoked, TLSOptions(revocationList: Fixtures.tls("ca.crl")), "(60)"),
      (.tls12Only, TLSOptions(minimumVersion: .v1_3), "(35)"),
    ]
    for (server, tls, code) in cases {
      let text = try await command(raw(at: server.url, TransferOptions(tls: tls)), Fixtures.trusting)
      #expect(#expect(throws: TestFailure.self) { try run(text) }?.description.contains(code) == true)
    }
  }

  @Test func itGoesThroughEachKindOfProxy() async throws {
    let proxies: [ProxyOptions] = [
      .url(RealServer.proxy.url, username: "agent", password: "sesame"),
      .url(
        RealServer.secureProxy.url, username: "agent", password: "sesame",
        trust: .file(Fixtures.tls("ca.pem"))),
      .url(
        URL(string: "socks5://127.0.0.1:\(RealServer.socks.port)")!, username: "agent",
        password: "open sesame"),
    ]
    for (index, proxy) in proxies.enumerated() {
      let text = try await command(raw("whoami", at: RealServer.plain.url), TransferOptions(proxy: proxy))
      #expect(try JSONDecoder().decode(Visit.self, from: run(text)).via.contains("tinyproxy") == (index < 2))
    }
  }

  @Test(arguments: ["SSL_CERT_FILE", "SSL_CERT_DIR"]) func trustFromTheEnvironmentGoesIntoTheCommand(
    variable: String
  ) throws {
    let folder = try Fixtures.newFolder()
    try Fixtures.tlsText("ca.pem").bytes.write(to: folder / "any-name")
    let command = try CurlCommand(
      TransportRequest(url: RequestURL("\(RealServer.secure.url)/echo/a")),
      options: TransferOptions(tls: TLSOptions(trust: .systemPlus(.file(Fixtures.tls("other-ca.pem"))))),

      environment: [variable: folder.path + (variable.hasSuffix("FILE") ? "/any-name" : "")])
    #expect(try shell(command.text).text == "/echo/a")
  }
}
