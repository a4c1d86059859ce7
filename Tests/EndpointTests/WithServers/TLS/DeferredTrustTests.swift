import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// The system's authorities are parsed on demand, and a file's at once. Both must give the same verdict.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DeferredTrustTests {
  /// Makes authorities that are like the servers' own, `ca`. Unless its name says otherwise, each has that one's key.
  static let makeAuthorities = """
    tls=\(Fixtures.tls(""))
    cp $tls/ca.pem $tls/other-ca.pem .
    make() { name=$1 subject=$2; shift 2; openssl req -x509 -days 2 -subj "/CN=$subject" -out $name.pem "$@"; }
    make other-key 'Endpoint test ca' -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout other.key
    make other-case 'ENDPOINT  test CA' -key $tls/ca.key
    make other-name 'Endpoint test cb' -key $tls/ca.key
    printf '[req]\\ndistinguished_name=dn\\nstring_mask=nombstr\\nx509_extensions=x\\n[dn]\\n[x]\\nbasicConstraints=CA:true\\n' >req.cnf
    make printable 'Endpoint test ca' -key $tls/ca.key -config req.cnf
    openssl x509 -in ca.pem -CA other-ca.pem -CAkey $tls/other-ca.key -set_serial 7 -days 2 -out cross-signed.pem
    openssl x509 -in ca.pem -signkey $tls/ca.key -days -1 -out expired.pem
    """

  static let cases: [(authorities: [String], isTrusted: Bool)] = [
    (["ca"], true), (["other-name"], false), (["other-key"], false), (["other-key", "ca"], true),
    (["ca", "other-key"], true),
    (["other-case"], true), (["printable"], true), (["other-key", "other-case"], true),
    (["cross-signed"], true),
    (["cross-signed", "other-ca"], true), (["cross-signed", "ca"], true), (["expired"], false),
    (["expired", "ca"], true),
    (["ca", "expired"], true), (["expired", "printable"], true),
  ]

  static func verdict(_ tls: TLSOptions, at server: RealServer = .secure) async throws -> TransportError
    .TLSFailure?
  {
    do { _ = try await client(server.url, .init(tls: tls)).visit() } catch let error as TransportError {
      guard let failure = error.tlsFailure else { throw error }
      return failure
    }
    return nil
  }

  /// The first of the system's is always parsed, so an unrelated one stands there.
  static func install(_ names: [String], from folder: URL) throws {
    try shell(
      "cd \(folder.path); mkdir -p system; cat \(names.map { $0 + ".pem" }.joined(separator: " ")) >whole.pem"
    )
    try shell("cd \(folder.path); cat \(Fixtures.tls("alice.pem")) whole.pem >next; mv next system/all.pem")
    setenv("SSL_CERT_DIR", (folder / "system").path, 1)
    unsetenv("SSL_CERT_FILE")
  }

  @Test func bothWaysAgree() async {
    await #expect(processExitsWith: .success) {
      let folder = try Fixtures.newFolder()
      try shell("cd \(folder.path)\n" + Self.makeAuthorities)
      for (names, isTrusted) in Self.cases {
        try Self.install(names, from: folder)
        let whole = TLSOptions.Trust.file((folder / "whole.pem").path)
        #expect(try await (Self.verdict(TLSOptions(trust: whole)) == nil) == isTrusted, "\(names)")
        for (list, server) in [
          (nil, RealServer.secure), (Fixtures.tls("ca.crl"), .secure), (Fixtures.tls("ca.crl"), .revoked),
        ] {
          let expected = try await Self.verdict(TLSOptions(trust: whole, revocationList: list), at: server)
          #expect(
            try await Self.verdict(TLSOptions(trust: .system, revocationList: list), at: server) == expected,
            "\(names)")
        }
      }
      // One of the user's must not hide one of the system's that has its name.
      try Self.install(["ca"], from: folder)
      #expect(
        try await Self.verdict(TLSOptions(trust: .systemPlus(.file((folder / "other-key.pem").path)))) == nil)
    }
  }

  @Test func aWithdrawnAuthorityIsNoLongerTrusted() async {
    await #expect(processExitsWith: .success) {
      let (folder, time) = (try Fixtures.newFolder(), MovableTime())
      try shell("cd \(folder.path)\n" + Self.makeAuthorities)
      try Self.install(["ca"], from: folder)
      let api = Controller(defaultServerUrl: RealServer.secure.url, transport: time.transport())
      _ = try await api.visit()
      try Self.install(["other-key"], from: folder)
      time.skip(2)
      #expect(try await expectFailure(.tls, raw(), by: api).tlsFailure == .untrusted)
    }
  }

  @Test func onlyWhatAHandshakeAsksForIsParsed() async {
    await #expect(processExitsWith: .success) {
      for name in ["SSL_CERT_FILE", "SSL_CERT_DIR"] { unsetenv(name) }
      TrustStoreTests.CertificateCounter.install()
      let verdict = try await Self.verdict(TLSOptions(trust: .systemPlus(.file(Fixtures.tls("ca.pem")))))
      #expect(verdict == nil)
      #expect((1..<20).contains(TrustStoreTests.CertificateCounter.count.value))
    }
  }
}
