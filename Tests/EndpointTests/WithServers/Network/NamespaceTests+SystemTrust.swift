import Endpoint
import ServerSupport
import TestSupport
import Testing

/// What the system's authorities may and may not decide, with the tests' own authority mounted as theirs.
extension NamespaceTests {
  private static let server = URL(string: "https://127.0.0.1:4433")!

  /// Runs `body` beside a TLS server, with `script` having filled the system's folder.
  private func withSystemFolder(_ script: String, _ body: () async throws -> Void) async throws {
    try shell("mount -t tmpfs none /etc/ssl/certs; cd /etc/ssl/certs; \(script)")
    let server = Process()
    server.executableURL = URL(fileURLWithPath: "/usr/bin/openssl")
    server.arguments = [
      "s_server", "-quiet", "-www", "-accept", "127.0.0.1:4433", "-cert", Fixtures.tls("server.pem"), "-key",
      Fixtures.tls("server.key"),
    ]
    try server.run()
    defer {
      kill(server.processIdentifier, SIGKILL)
      server.waitUntilExit()
      _ = try? shell("umount /etc/ssl/certs")
      unsetenv("SSL_CERT_DIR")
    }
    unsetenv("SSL_CERT_FILE")
    unsetenv("SSL_CERT_DIR")
    try await eventually("the TLS server") {
      (try? await client(Self.server, Fixtures.trusting).load(raw())) != nil
    }
    try await body()
  }

  @Test func aPrivateAuthorityExcludesTheSystems() async throws {
    let script = "cp \(Fixtures.tls("ca.pem")) .; openssl rehash ."
    try await withSystemFolder(script) {
      // conda-forge's libcurl has a bundle of its own, and no folder.
      if CurlLibrary.defaultTrustPaths.folder == nil { setenv("SSL_CERT_DIR", "/etc/ssl/certs", 1) }
      let controller = client(Self.server)
      try await controller.load(raw())
      let other = try Fixtures.tlsText("other-ca.pem")
      for trust in [TLSOptions.Trust.file(Fixtures.tls("other-ca.pem")), .pem(other)] {
        let direct = raw(.init(tls: TLSOptions(trust: trust)))
        let proxied = raw(at: url("far.test"), .init(proxy: .url(Self.server, trust: trust)))
        for endpoint in [direct, proxied] {
          #expect(try await expectFailure(.tls, endpoint, by: controller).tlsFailure == .untrusted)
        }
      }
    }
  }

  @Test func onlyHashedNamesCountInTheSystemsFolder() async throws {
    let script = """
      cp \(Fixtures.tls("other-ca.pem")) ca-certificates.crt
      cp \(Fixtures.tls("ca.pem")) old-ca.pem.disabled
      """
    try await withSystemFolder(script) {
      #expect(try await expectFailure(.tls, raw(at: Self.server)).tlsFailure == .untrusted)
      try await client(Self.server, .init(tls: TLSOptions(trust: .directory("/etc/ssl/certs")))).load(raw())
      setenv("SSL_CERT_DIR", "/etc/ssl/certs", 1)
      try await client(Self.server).load(raw())
    }
  }
}
