import Endpoint
import ServerSupport
import TestSupport
import Testing

extension LoadingTests {
  @Test(arguments: ["path", "PEM", "base64"]) func loadedOptionsMakeAMutualConnection(form: String)
    async throws
  {
    func value(_ name: String) throws -> String {
      let text = try Fixtures.tlsText(name)
      return form == "path" ? Fixtures.tls(name) : form == "PEM" ? text : text.bytes.base64EncodedString()
    }
    let secret = try Fixtures.newFolder() / "password"
    try "\u{FEFF}sesame\r\n".bytes.write(to: secret)
    let options = try load([
      "API_TLS_TRUST": value("ca.pem"), "API_TLS_IDENTITY_CERTIFICATE": value("alice.pem"),
      "API_TLS_IDENTITY_KEY": value("alice-encrypted.key"), "API_TLS_IDENTITY_PASSWORD_FILE": secret.path,
    ])
    #expect(try await client(RealServer.secure.url, options).visit().client == "CN=alice")
  }

  @Test func aSecretInPlaceOfAPathIsNeverQuoted() async throws {
    let key = try Fixtures.tlsText("alice.key").split(separator: "\n").dropFirst().dropLast()
    let whole = key.joined()
    for damaged in [
      String(whole.dropLast(3)), "base64:" + whole, key.joined(separator: "\\n"),
      key.joined(separator: "\n") + "\n-----END",
    ] {
      let options = try load([
        "API_TLS_IDENTITY_CERTIFICATE": Fixtures.tls("alice.pem"), "API_TLS_IDENTITY_KEY": damaged,
      ])
      let error = try await failure(as: ConfigurationError.self) {
        try await CurlTransport(options: options).validate()
      }
      #expect(!"\(options) \(error)".contains(whole.dropFirst(40).prefix(20)))
    }
    #expect(
      problems(["API_PROXY_FILE": "http://u:sesame@proxy"]) == [
        "API_PROXY_FILE: cannot read the file that it names: No such file or directory"
      ])
    #expect(
      try load(["API_TLS_TRUST": "/Users/Shared/Billing/Certificates/Production/CA.pem"]).description
        .contains("Production"))
  }
}
