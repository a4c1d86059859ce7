import Endpoint
import EndpointsTesting
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RecordedSecretTests {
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
    "postgres://app:hush@db/x", "postgres://app:ab/hush@db", #"postgres://app:a\u0026hush@db"#,
    "Server=db;Password=hush;", "DB_PASSWORD=hush", #"amqp:\/\/app:hu@hush@mq"#,
    "https://hushhushhushhushhush@git.test/x",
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

  @Test func plainWordsUnderASecretLookingNameChangeNoOtherField() async throws {
    let fields = [
      "sessionTitle": "Opening", "session": "Keynote", "title": "Opening Keynote", "tokenStatus": "active",
    ]
    let replay = try await record(try JSONEncoder().encode(fields).text)
    #expect(try await replay.get("a") == fields.merging(["session": "REDACTED-1"]) { $1 })
  }

  @Test func aStandInHasTheShapeOfItsSecret() async throws {
    struct Login: Decodable {
      let sessionId: UUID, owner: UUID, tokenIssuedAt: Date, createdAt: Date, secretKey: Data
    }
    let id = UUID()
    let replay = try await record(
      #"{"sessionId":"\#(id)","owner":"\#(id)","tokenIssuedAt":"2026-01-01T00:00:00Z","createdAt":"2026-01-01T00:00:00Z","secretKey":"aHVzaGh1c2g="}"#
    )
    let login: Login = try await replay.get("a")
    #expect(login.sessionId != id)
    #expect(login.owner == login.sessionId)
    #expect(login.createdAt.timeIntervalSince1970 == 1_767_225_600)
    #expect(login.secretKey.text != "hushhush")
  }

  @Test(arguments: ["Basic hush", "HUSH-CODE", "sid=hush", "aHushB"]) func onlyPlainWordsPassUnderSuchAName(
    value: String
  ) async throws {
    let ordinary = [
      "link": "https://a.test?to=bob@b.test", "port": "http://a.test:80/@bob", "sessionTitle": "Day 2: Q&A",
    ]
    let replay = try await record(
      try JSONEncoder().encode(ordinary.merging(["tokenData": value]) { $1 }).text)
    #expect(try await replay.get("a") == ordinary.merging(["tokenData": "REDACTED-1"]) { $1 })
  }
}
