import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// These need a libcurl with GnuTLS, which `scripts/test --libcurl gnutls` gives them.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct OtherBackendTests {
  let controller = client(RealServer.secure.url, Fixtures.trusting)

  init() throws { try #require(LinkedLibcurl.description.contains("GnuTLS")) }

  func refusal(_ tls: TLSOptions = TLSOptions(), at server: RealServer = .secure) async throws
    -> TransportError
  {
    try await expectFailure(.tls, raw("whoami", at: server.url, TransferOptions(tls: tls)), by: controller)
  }

  @Test func validationNamesEachOptionThatThisLibcurlLacks() async throws {
    var tls = TLSOptions(identity: Fixtures.identity("alice"), curves: ["P-384"])
    tls.recordsDetails = true
    let error = try await failure(as: ConfigurationError.self) {
      try await CurlTransport(options: TransferOptions(tls: tls)).validate()
    }
    #expect(error.problems.map(\.setting) == ["tls.recordsDetails", "tls.curves", "tls.identity"])
    #expect(error.problems.allSatisfy { $0.message.contains("GnuTLS") })
  }

  @Test(arguments: [
    ("identity", TLSOptions(identity: Fixtures.identity("alice"))), ("curves", TLSOptions(curves: ["P-384"])),
    ("ciphers", TLSOptions(ciphers: ["ECDHE-ECDSA-CHACHA20-POLY1305"])),
    ("tls13Ciphers", TLSOptions(tls13Ciphers: ["TLS_AES_128_GCM_SHA256"])),
  ])
  func anOptionThatWouldBeDroppedFailsTheRequest(name: String, tls: TLSOptions) async throws {
    let error = try await refusal(tls)
    #expect(error.tlsFailure == .unsupportedOption)
    #expect(error.description.contains("TLSOptions.\(name)"))
    #expect(error.description.contains("GnuTLS"))
    #expect(!error.requestWasSent)
    #expect(
      try await controller.visit(at: RealServer.plain.url, TransferOptions(tls: tls)).http == "HTTP/1.1")
  }

  @Test func theOtherOptionsAreHonoured() async throws {
    let nothing = TLSOptions(identity: .anonymous, ciphers: [], curves: [])
    #expect(try await controller.visit(.init(tls: nothing)).tls == "TLSv1.3")
    #expect(try await controller.visit(.init(tls: TLSOptions(maximumVersion: .v1_2))).tls == "TLSv1.2")
    _ = try await refusal(TLSOptions(minimumVersion: .v1_3), at: .tls12Only)
    #expect(try await refusal(TLSOptions(pins: [Data(count: 32).base64EncodedString()])).tlsFailure == .pin)
    #expect(try await refusal(TLSOptions(requiresOCSPStapling: true)).tlsFailure == .revocation)
    try await controller.load(raw(at: RealServer.revoked.url))
    _ = try await refusal(TLSOptions(revocationList: Fixtures.tls("ca.crl")), at: .revoked)
  }

  @Test func aBadCertificateNamesItsCheck() async throws {
    #expect(try await refusal(at: .otherAuthority).tlsFailure == .untrusted)
    #expect(try await refusal(at: .wrongHost).tlsFailure == .wrongHost)
    _ = try await refusal(at: .expired)
  }

  @Test func aProxysTrustIsHonoured() async throws {
    func through(_ authority: String) -> TransferOptions {
      .init(
        proxy: .url(
          RealServer.secureProxy.url, username: "agent", password: "sesame",
          trust: .file(Fixtures.tls(authority))))
    }
    #expect(try await controller.visit(at: RealServer.plain.url, through("ca.pem")).via.contains("tinyproxy"))
    try await expectFailure(.tls, raw(through("other-ca.pem")), by: controller)
  }

  @Test func aBodyWithNoLengthNeedsItsCloseNotify() async throws {
    let controller = client(RealServer.unframedTLS.url, Fixtures.onlyTrust)
    #expect(try await controller.get("clean") == "body")
    try await expectFailure(.interrupted, raw("cut"), by: controller)
  }
}
