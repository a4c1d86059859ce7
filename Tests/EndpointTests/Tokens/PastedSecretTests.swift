import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct PastedSecretTests {
  let server: ScriptedServer

  init() throws { server = try ScriptedServer.json(#"{"access_token":"t"}"#) }

  @Test(arguments: ["t\n", "t\r\n", " t ", "\u{FEFF}t", "Bearer t", "bearer  t\n"]) func aTokenIsTrimmed(
    pasted: String
  ) async throws {
    let controller = client(server.url)
    controller.addAuthBearer(authToken: pasted)
    try await controller.load(raw())
    try await Controller(transport: CurlTransport().authorizing(origin: server.url) { AccessToken(pasted) })
      .load(raw(at: server.url))
    #expect(server.requests.map { $0.headers["Authorization"] } == ["Bearer t", "Bearer t"])
  }
}
