import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TokenReplyTests {
  func header(afterReply reply: String) async throws -> String {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        200, ["Content-Type": "text/plain"],
        body: (request.target == "/token" ? reply : request.headers["Authorization"] ?? "").bytes)
    }
    let source = TokenSource.clientCredentials(
      tokenURL: server.url / "token", clientID: "me", clientSecret: "hushhush")
    return try await EndpointClient(
      baseURL: "\(server.url)", transport: CurlTransport().authorizing(origin: server.url, source: source)
    ).get("")
  }

  @Test(arguments: [
    #"{"access_token":"a+b","token_type":"BearerToken"}"#,
    #"{"access_token":"a+b","token_type":"JWT","expires_in":null,"scope":["x"]}"#,
    #"{"accessToken":"a+b","tokenType":7,"expiresIn":"60"}"#,
    #"{"token":"a+b","error":null}"#, "\u{FEFF}{\"access_token\":\"Bearer a+b\",\"token_type\":\"\"}",
    "access_token=a%2Bb&scope=x+y&token_type=bearer\n", "scope=&access_token=a+b",
  ])
  func theTokenIsFound(reply: String) async throws {
    #expect(try await header(afterReply: reply) == "Bearer a+b")
  }

  @Test(arguments: [
    (
      #"{"error":"invalid_client","error_description":"hushhush is wrong"}"#,
      "access_token is missing (invalid_client: REDACTED is wrong)"
    ),
    ("error=invalid_client&error_description=no+such+client", "(invalid_client: no such client)"),
    (#"{"ok":false,"error":"bad_code","access_token":""}"#, "(bad_code)"),
    (#"{"access_token":"hush","token_type":"DPoP"}"#, "DPoP, not Bearer"), ("hush", "not valid JSON"),
    ("id_token=hush", "access_token is missing"),
  ])
  func aReplyWithoutATokenSaysWhy(reply: String, cause: String) async throws {
    let error = try await failure(as: Rejected.self) { try await header(afterReply: reply) }
    #expect(error.description.contains(cause))
    #expect(!error.description.contains("hush"))
  }
}
