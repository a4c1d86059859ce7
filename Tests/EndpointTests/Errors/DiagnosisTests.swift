import Endpoint
import TestSupport
import TestTraits
import Testing

/// What a server's message keeps and loses.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DiagnosisTests {
  func refusal(
    _ message: String, _ redaction: Redaction? = nil, of call: (EndpointClient) async throws -> Void
  ) async throws -> Rejected {
    let server = try ScriptedServer.json(JSONValue(["message": JSONValue(message)]).description, status: 422)
    let api = try EndpointClient(
      baseURL: "\(server.url)", options: TransferOptions(redaction: redaction),
      credentials: .bearer("t0k3n-value"))
    return try #require(await #expect(throws: Rejected.self) { try await call(api) })
  }

  @Test(arguments: [
    #"ConfigMap "Bad_Name" is invalid"#, #"database not found: "metrcs""#, "tenant acme-corp is unknown",
    "max_tokens is too large: 40960 and 9999", #"secret "db-login-2" not found"#, "pretty is not supported",
    "no tokenizer bert-base",
  ])
  func ordinaryValuesStay(message: String) async throws {
    let error = try await refusal(message) {
      try await $0.post(
        "maps?pretty",
        json: [
          "kind": "ConfigMap", "metadata": ["name": "Bad_Name"], "max_tokens": 40960,
          "tokenizer": "bert-base",
          "secret": ["secretName": "db-login-2"],
        ], query: ["db": "metrcs", "max_tokens": 9999], headers: ["X-Tenant": "acme-corp"])
    }
    #expect(error.serverReason == message)
  }

  @Test(arguments: [
    (#"{"detail":[{"loc":["body","items",0],"msg":"field required"}]}"#, "body.items.0: field required"),
    (#"{"loc":[0,1,2,3,4,5,6,7,8,9],"msg":"no"}"#, "0.1.2.3.4.5.6.7: no"),
    (
      #"{"message":"Validation Failed","errors":[{"field":"title","code":"missing"}]}"#,
      "Validation Failed: title: missing"
    ),
  ])
  func aValidationErrorNamesItsField(body: String, reason: String) async throws {
    let server = try ScriptedServer.json(body, status: 422)
    let error = await #expect(throws: Rejected.self) { try await client(server.url).post("a") }
    #expect(error?.serverReason == reason)
  }

  @Test(arguments: [
    ("metrics", "hunter2", "metrics2 REDACTED"), ("hunter2", "", "metrics2 REDACTED"),
    ("hunter2", "x", "metrics2 REDACTED"),
  ])
  func aUserNameStaysUnlessItIsTheKey(user: String, password: String, reason: String) async throws {
    let server = try ScriptedServer.json(#"{"error":"metrics2 hunter2"}"#, status: 404)
    let api = try EndpointClient(
      baseURL: "\(server.url)", credentials: .basic(user: user, password: password))
    #expect(await #expect(throws: Rejected.self) { try await api.get("a") }?.serverReason == reason)
  }

  @Test func credentialsAndSecretFieldsGo() async throws {
    let error = try await refusal(
      "t0k3n-value, k-123456, hunter2, 271828, sig-abcdef and pg://u:pw@db were refused"
    ) {
      try await $0.post(
        "users", json: ["login": ["password": "hunter2"], "passwd": 271828, "dsn": "pg://u:pw@db"],
        query: ["sig": "sig-abcdef"], headers: ["X-Api-Key": "k-123456"])
    }
    #expect(
      error.serverReason
        == "REDACTED, REDACTED, REDACTED, REDACTED, REDACTED and pg://u:REDACTED@db were refused")
  }

  @Test(arguments: 0..<6) func eachKindOfBodyIsSearchedByName(index: Int) async throws {
    let bodies: [RequestBody] = [
      .form(["user": "ada", "password": "hunter2", "IBAN": "DE89 3704"]),
      .json(["user": "ada", "password": "hunter2", "iban": ["number": "DE89 3704"]]),
      .json(["user": "ada", "password": "hunter2", "iban": "DE89 3704"]).gzipped(),
      .multipart([.field("user", "ada"), .field("password", "hunter2"), .field("iban", "DE89 3704")]),
      .text("<a><user>ada</user><password>hunter2</password><iban>DE89 3704</iban></a>"),
      .text("user=ada\npassword=hunter2\niban=DE89+3704\n"),
    ]
    let error = try await refusal("ada, hunter2, DE89 3704", Redaction(hiding: ["iban"])) {
      try await $0.post("a", body: bodies[index])
    }
    #expect(error.serverReason == "ada, REDACTED, REDACTED")
  }

  @Test func aSecretsNameCoversLongerNamesAndAllThatIsUnderIt() async throws {
    let error = try await refusal("v-1 v-2 v-3 v-4 v-5 1234 v-6", Redaction(hiding: ["iban"])) {
      try await $0.post(
        "a",
        json: [
          "payee_iban": "v-1", "debtorIBAN": "v-2", "credentials": ["v": "v-4"], "pwd": "v-5", "pin": 1234,
          "caliban": "v-6",
        ], headers: ["X-Iban": "v-3"])
    }
    #expect(error.serverReason == String(repeating: "REDACTED ", count: 6) + "v-6")
  }

  @Test func aSecretIsFoundWhereverItWasSent() async throws {
    let secret = "v-271828"
    let bodies: [RequestBody] = [
      .json(["secrets": ["service_account": secret]]), .json(["token_for_account": secret]),
      .multipart([.part("meta", .json(["password": secret]))]), .form(["client_assertion": secret]),
      .text("<a><pin>\(secret)</pin></a>"), .text("<credentials><b/><c>\(secret)</c></credentials>"),
    ]
    var errors = [
      try await refusal(secret) { try await $0.get("a", query: ["subscription-key": secret]) },
      try await refusal(secret) { try await $0.get("a", headers: ["OTP": secret]) },
    ]
    for body in bodies { errors.append(try await refusal(secret) { try await $0.post("a", body: body) }) }
    #expect(errors.map(\.serverReason) == Array(repeating: "REDACTED", count: 8))
  }

  @Test func revealedNamesShowInTheURLAndTheMessage() async throws {
    let error = try await refusal("cursor-77 is past page 3", Redaction(revealing: ["page", "PageToken"])) {
      try await $0.get("a", query: ["page": 3, "page_token": "cursor-77", "q": "x"])
    }
    #expect(error.url.hasSuffix("/a?page=3&page_token=cursor-77&q=REDACTED"))
    #expect(error.serverReason == "cursor-77 is past page 3")
  }

  @Test func aCallAddsToItsClientsNamesAndHidingWins() async throws {
    let error = try await refusal("one two three", Redaction(revealing: ["a"], hiding: ["b"])) {
      try await $0.get(
        "x", query: ["a": "one", "b": "two", "c": "three"],
        options: TransferOptions(redaction: Redaction(revealing: ["b", "c"])))
    }
    #expect(error.url.hasSuffix("?a=one&b=REDACTED&c=three"))
    #expect(error.serverReason == "one REDACTED three")
  }

  @Test func logsAndTracesFollowTheNames() async throws {
    let server = try ScriptedServer.json(#"{"iban":"DE893704"}"#)
    let lines = Shared<[String]>()
    let options = TransferOptions(
      trace: TraceOptions(bodyBytes: 100),
      redaction: Redaction(revealing: ["page", "X-Job"], hiding: ["iban"]))
    let api = try EndpointClient(baseURL: "\(server.url)", options: options) { lines.append($0.message) }
    try await api.get("a", query: ["page": 3], headers: ["X-Job": "j1"])
    let text = lines.value.joined(separator: "\n")
    #expect(!text.contains("page=REDACTED"))
    #expect(text.contains("X-Job: j1"))
    #expect(text.contains(#"{"iban":"REDACTED"#))
  }

  @Test func theNamesComeFromTheEnvironment() throws {
    let options = try TransferOptions(
      environment: ["API_REDACTION_REVEALING": "page, limit", "API_REDACTION_HIDING": "iban"], prefix: "API_")
    #expect(options.redaction == Redaction(revealing: ["page", "limit"], hiding: ["iban"]))
  }
}
