import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ValidationTests {
  func problems(of transport: CurlTransport) async throws -> [String] {
    try await failure(as: ConfigurationError.self) { try await transport.validate() }.problems.map(
      \.description)
  }

  func expect(
    _ found: [String], toBe wanted: [(setting: String, cause: String)],
    sourceLocation: SourceLocation = #_sourceLocation
  ) {
    #expect(found.count == wanted.count, "\(found)", sourceLocation: sourceLocation)
    for (setting, cause) in wanted {
      #expect(
        found.contains { $0.hasPrefix(setting + ": ") && $0.contains(cause) }, "\(setting) in \(found)",
        sourceLocation: sourceLocation)
    }
  }

  @Test func theEnvironmentIsLookedAt() async {
    await #expect(processExitsWith: .success) {
      setenv("HTTPS_PROXY", "http://user:hush@proxy:port", 1)
      setenv("SSL_CERT_FILE", "/no/bundle", 1)
      let found = try await ValidationTests().problems(of: CurlTransport())
      ValidationTests().expect(found, toBe: [("HTTPS_PROXY", "port"), ("tls.trust", "/no/bundle")])
      #expect(!found.joined().contains("hush"))
      try await CurlTransport(options: TransferOptions(unixSocket: "/run/docker.sock")).validate()
    }
  }

  @Test func aMissingUnixSocketIsNamed() async throws {
    let entries = Shared<[LogEntry]>()
    let transport = CurlTransport(options: TransferOptions(unixSocket: "/nowhere.sock"), log: entries.append)
    try await transport.validate()
    #expect(entries.value.map(\.message) == ["unixSocket: there is no /nowhere.sock yet"])
    #expect(
      try await failure { try await Controller(baseURL: "http://a", transport: transport).get("") }
        .description.contains("/nowhere.sock"))
  }
}
