import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TrustStoreTests {
  /// Counts every certificate that OpenSSL makes in this process, whether for us or for libcurl.
  enum CertificateCounter {
    static let count = Shared(0)

    static func install() {
      typealias Hook = @convention(c) () -> Void
      typealias Register = @convention(c) (Int32, Int, OpaquePointer?, Hook?, Hook?, Hook?) -> Int32
      let register = unsafeBitCast(dlsym(dlopen(nil, RTLD_NOW), "CRYPTO_get_ex_new_index"), to: Register.self)
      let certificateClass: Int32 = 3
      _ = register(certificateClass, 0, nil, { CertificateCounter.count.increment() }, nil, nil)
    }
  }

  @Test func aSetOfAuthoritiesIsParsedOnceForATransport() async {
    await #expect(processExitsWith: .success) {
      let bundle = try Fixtures.newFolder() / "bundle.pem"
      try shell("cat /etc/ssl/certs/ca-certificates.crt \(Fixtures.tls("ca.pem")) >\(bundle.path)")
      let size = try #require(bundle.contents).text.ranges(of: "BEGIN CERTIFICATE").count
      try #require(size > 100)
      CertificateCounter.install()
      let trust = TLSOptions.Trust.file(bundle.path)
      let time = MovableTime()
      let transport = time.transport(
        .init(tls: TLSOptions(trust: trust), connection: .init(maxIdleTime: .zero)))
      let controller = Controller(defaultServerUrl: RealServer.secure.url, transport: transport)
      let proxy = ProxyOptions.url(
        RealServer.secureProxy.url, username: "agent", password: "sesame", trust: trust)
      _ = try await controller.visit()
      let once = CertificateCounter.count.value
      #expect(once > size / 2)
      for options in [
        TransferOptions(), .init(connection: .init(httpVersion: .http1Only)), .init(proxy: proxy),
      ] {
        for _ in 0..<2 { _ = try await controller.visit(options) }
        // The file is young, so it is read again meanwhile.
        time.skip(0.6)
      }
      #expect(CertificateCounter.count.value - once < once / 2)
    }
  }

  @Test func aProxyAndAServerEachHaveTheirOwnTrust() async throws {
    let (ours, theirs) = (
      TLSOptions.Trust.file(Fixtures.tls("ca.pem")), TLSOptions.Trust.file(Fixtures.tls("other-ca.pem"))
    )
    func load(_ server: RealServer, proxyTrust: TLSOptions.Trust, trust: TLSOptions.Trust) -> Endpoint<Data> {
      raw(
        "whoami", at: server.url,
        .init(
          tls: TLSOptions(trust: trust),
          proxy: .url(RealServer.secureProxy.url, username: "agent", password: "sesame", trust: proxyTrust)))
    }
    let anyone = TLSOptions.Trust.dangerouslyAcceptAnyCertificate
    for (proxyTrust, trust) in [(ours, theirs), (anyone, theirs), (ours, anyone)] {
      try await client().load(load(.otherAuthority, proxyTrust: proxyTrust, trust: trust))
    }
    for (proxyTrust, trust) in [(ours, theirs), (theirs, ours), (anyone, theirs), (theirs, anyone)] {
      #expect(
        try await expectFailure(.tls, load(.secure, proxyTrust: proxyTrust, trust: trust)).tlsFailure
          == .untrusted)
    }
  }

  @Test func aCertificateOfTheChainCanBeTheOnlyAuthority() async throws {
    let options = TransferOptions(tls: TLSOptions(trust: .file(Fixtures.tls("server.pem"))))
    #expect(try await client(RealServer.secure.url, options).visit().tls == "TLSv1.3")
  }

  @Test func aCertificateThatOpenSSLCannotReadIsNamed() async throws {
    let nonsense = Data([0x30, 0x81, 0x80] + repeatElement(1, count: 0x80)).base64EncodedString()
    let file = try Fixtures.newFolder() / "ca.pem"
    try "-----BEGIN CERTIFICATE-----\n\(nonsense)\n-----END CERTIFICATE-----\n".bytes.write(to: file)
    let error = try await expectFailure(
      .tls, raw(at: RealServer.secure.url, .init(tls: TLSOptions(trust: .file(file.path)))))
    #expect(error.tlsFailure == .unreadableFile)
    #expect(error.description.contains(file.path))
  }
}
