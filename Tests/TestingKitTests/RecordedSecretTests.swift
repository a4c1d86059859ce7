import Endpoint
import EndpointsTesting
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct RecordedSecretTests {
  let file: URL

  init() throws { file = try Fixtures.newFolder() / "recording.jsonl" }

  /// Records one call, and gives a client that replays it.
  func record(_ json: String, headers: HeaderFields = [:], path: RequestPath = "a") async throws
    -> EndpointClient
  {
    let server = try ScriptedServer.json(json, headers: headers)
    try await EndpointClient(baseURL: "\(server.url)", transport: try CurlTransport().recording(to: file))
      .get(path)
    return try EndpointClient(baseURL: "\(server.url)", transport: try TestTransporter(replaying: file))
  }

  @Test(arguments: [
    "postgres://app:hush@db/x", #"amqp:\/\/app:hu@hush@mq"#, "https://hushhushhushhushhush@git.test/x",
    "https://a.test/#access_token=hush&state=1",
    #"-----BEGIN EC PRIVATE KEY-----\nhush\nhush\n-----END EC PRIVATE KEY-----\n"#,
    #"-----BEGIN PRIVATE KEY-----\nhush"#,
  ])
  func aSecretIsKnownByItsForm(value: String) async throws {
    let replay = try await record(
      #"{"value":"\#(value)","note":"a@b.test at 10:00"}"#, headers: ["Location": value])
    #expect(file.contents?.text.contains("hush") == false)
    #expect(try await (replay.get("a") as [String: String])["note"] == "a@b.test at 10:00")
  }

  @Test func aTokenInThePathIsLeftOutAndAnyOtherReplaysIt() async throws {
    let replay = try await record("1", path: "hooks/aB3dE5fG7hI9jK1lM3nO5pQ7")
    #expect(file.contents?.text.contains("aB3dE5") == false)
    #expect(try await replay.get("hooks/dummy") == 1)
  }
}
