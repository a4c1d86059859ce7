import Endpoint
import EndpointSigning
import ServerSupport
import TestSupport
import Testing

extension SignatureTests {
  @Test func unusableSettingsAreNamedAndNoKeyIsShown() async throws {
    #expect(
      try await failure(as: ConfigurationError.self) {
        try AWSCredentials(environment: ["AWS_ACCESS_KEY_ID": "a"])
      }.problems.map(\.setting) == ["AWS_SECRET_ACCESS_KEY"])
    let url = RealServer.plain.url
    for signer in [
      AWSSigner(region: "a/b", credentials: key),
      AWSSigner(region: "r", credentials: .init(accessKeyID: "", secretAccessKey: "s")),
      AWSSigner(service: "sqs", region: "r", credentials: key),
    ] {
      try await expectFailure(
        .invalidRequest, raw(at: url, method: .post, upload: .stream(chunks([]))),
        by: Controller(transport: CurlTransport().signing(origin: url, with: signer)))
      var text = ""
      dump((signer, key), to: &text)
      #expect(!text.contains("EXAMPLE"))
    }
  }
}
