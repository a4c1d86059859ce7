import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ResponseReadingTests {
  func load<Payload>(
    _ endpoint: Endpoint<Payload>, _ body: String, status: Int = 200, headers: HeaderFields = [:]
  ) async throws -> Payload {
    let server = try ScriptedServer.json(body, status: status, headers: headers)
    return try await client(server.url).load(endpoint)
  }

  @Test(arguments: [
    "Application/JSON", "application/json; charset=UTF-8", "application/vnd.api+json",
    "application/json ;x=1",
  ])
  func everySpellingOfJSONIsAccepted(type: String) async throws {
    #expect(
      try await load(CodableEndpoint<Plan>(), #"{"id":1}"#, headers: ["content-type": type]) == Plan(id: 1))
  }

  @Test(arguments: ["application/xml", "text/html", "application/jsonp"])
  func anotherTypeIsNamedAndItsBodyKept(type: String) async throws {
    let error = try await failure(as: Rejected.self) {
      try await load(CodableEndpoint<Plan>(), "<a/>", headers: ["Content-Type": type])
    }
    #expect(error.problem == .mediaType && error.description.contains(type) && error.body.text == "<a/>")
  }

  @Test(arguments: ["*/*", "text/*", "TEXT/CSV"]) func mimeTypesCanBeWidened(pattern: String) async throws {
    #expect(
      try await load(Endpoint<Data>(mimeTypes: [pattern]), "a,b", headers: ["Content-Type": "text/csv"]).text
        == "a,b")
  }

  @Test(arguments: [200, 204]) func anEmptyBodySuitsOnlyAnEmptyPayload(status: Int) async throws {
    struct Nothing: Decodable {}
    struct Loose: Decodable { let id: Int? }
    let html: HeaderFields = ["Content-Type": "text/html"]
    #expect(try await load(CodableEndpoint<Plan?>(), "", status: status, headers: html) == nil)
    _ = try await load(CodableEndpoint<Nothing>(), "", status: status)
    try await load(Endpoint<Void>(), "", status: status)
    let errors = [
      try await failure(as: Rejected.self) { try await load(CodableEndpoint<Plan>(), "", status: status) },
      try await failure(as: Rejected.self) { try await load(CodableEndpoint<Loose>(), "", status: status) },
      try await failure(as: Rejected.self) {
        try await load(CodableEndpoint<[String: Int]>(), "", status: status)
      },
    ]
    #expect(errors.allSatisfy { $0.problem == .emptyBody && $0.description.contains("body was empty") })
  }

  @Test func byteOrderMarksAndLineEndsDoNotMatter() throws {
    let text = "\u{FEFF}{\r\n\"id\": 1\r\n}\r\n"
    for encoding in [String.Encoding.utf8, .utf16LittleEndian, .utf16BigEndian] {
      #expect(
        try CodableEndpoint<Plan>().parse(data: try #require(text.data(using: encoding))) == Plan(id: 1))
    }
  }

  @Test func datesDecodeWithoutAFormatter() async throws {
    let texts = #"["2024-01-02T03:04:05Z","2024-01-02T05:04:05+02:00","2024-01-02T03:04:05.123286Z"]"#
    let seconds = try await load(CodableEndpoint<[Date]>(), texts).map {
      $0.timeIntervalSince1970 - 1_704_164_645
    }
    #expect(seconds[0] == 0 && seconds[1] == 0 && abs(seconds[2] - 0.123286) < 1e-6)
    #expect(try await load(CodableEndpoint<[Date]>(dateFormatter: .iso8601Full), texts).count == 3)
    #expect(
      DateFormatter.iso8601Full.string(from: Date(timeIntervalSince1970: 0.5)) == "1970-01-01T00:00:00.500Z")
  }

  @Test(arguments: [#"["2024-01-02T03:04:05"]"#, "[1704164645]"]) func ambiguousDatesSaySo(body: String)
    async throws
  {
    let error = try await failure(as: Rejected.self) { try await load(CodableEndpoint<[Date]>(), body) }
    #expect(error.description.contains("ambiguous") && error.description.contains("[0]"))
  }

  @Test func theUsersFormatterAndDecoderAreUsed() async throws {
    struct Row: Decodable { let madeAt: Date }
    let (formatter, decoder) = (DateFormatter.iso8601Full, JSONDecoder())
    formatter.dateFormat = "dd.MM.yyyy"
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    decoder.dateDecodingStrategy = .secondsSince1970
    #expect(
      try await load(CodableEndpoint<Row>(dateFormatter: formatter), #"{"madeAt":"02.01.1970"}"#).madeAt
        .timeIntervalSince1970 == 86400)
    #expect(
      try await load(CodableEndpoint<Row>(decoder: decoder), #"{"made_at":7}"#).madeAt.timeIntervalSince1970
        == 7)
  }

  @Test(arguments: [
    (#"{"plans":[{"id":1},{"id":"hush"}]}"#, "expected Int at plans[1].id"),
    (#"{"plans":[{}]}"#, "plans[0].id is missing"),
    (#"{"plans":[{"id":null}]}"#, "plans[0].id, found null"), (#"{"plans": hush"#, "not valid JSON"),
    (
      #"{"plans":[{"id":1,"x":2.5},{"id":-3},{"id":1.5},{"id":4}]}"#,
      "at plans[2].id, the number does not fit Int"
    ),
    (String(repeating: "[", count: 600), "nested"),
  ])
  func aDecodingErrorNamesTheKeyPathAndNoValue(body: String, expected: String) async throws {
    let error = try await failure(as: Rejected.self) {
      try await load(CodableEndpoint<[String: [Plan]]>(), body)
    }
    #expect(error.description.contains(expected) && !error.description.contains("hush"))
    #expect(error.underlyingError is DecodingError && error.body.text == body)
  }

  @Test func anErrorKeepsStatusHeadersAndBody() async throws {
    let body = #"{"error":"slow_down","reason":"too\nmany","detail":"hush"}"#
    let error = try await failure(as: Rejected.self) {
      try await load(CodableEndpoint<Plan>(), body, status: 429, headers: ["Retry-After": "2"])
    }
    #expect(error.statusCode == 429 && error.headers["retry-after"] == "2" && error.body.text == body)
    #expect(
      error.serverError == EndpointDefaultServerError(error: "slow_down", reason: "too\nmany", detail: "hush")
    )
    #expect(error.description.hasSuffix(#"the server answered 429 (slow_down: too\nmany)"#))
  }

  @Test func aServerErrorCanHaveTheUsersShape() async throws {
    struct Complaint: EndpointServerError {
      let message: String
      var error: String? { nil }
      var reason: String? { message }
      var detail: String? { nil }
    }
    let server = try ScriptedServer.json(#"{"message":"gone"}"#, status: 404)
    let error = try await failure(as: ResponseError<Complaint>.self) {
      try await EndpointController<Complaint>().load(raw(at: server.url))
    }
    #expect(error.serverError == Complaint(message: "gone"))
  }

  @Test func statusCodesCanBeChosen() async throws {
    #expect(
      try await load(CodableEndpoint<Plan>(statusCodes: [200, 404]), #"{"id":4}"#, status: 404).id == 4)
    #expect(
      try await failure(as: Rejected.self) { try await load(Endpoint<Data>(statusCodes: 201...202), "1") }
        .statusCode == 200)
    #expect(
      Endpoint<Data>().statusCodes == Array(200..<300)
        && Endpoint<Data>(statusCodes: 0..<Int.max).statusCodes.count == 900)
  }

  @Test func aBasicChallengeIsReturnedAtOnce() async throws {
    let server = try ScriptedServer.json(status: 401, headers: ["WWW-Authenticate": #"Basic realm="x""#])
    #expect(
      try await failure(as: Rejected.self) { try await client(server.url).load(raw()) }.statusCode == 401)
    #expect(server.requests.count == 1)
  }

  @Test func repeatedAndFoldedHeadersAreReadable() async throws {
    let server = try ScriptedServer.replying(
      "HTTP/1.1 103 Early\r\nLink: </hint>\r\n\r\nHTTP/1.1 201 Made\r\nSet-Cookie: a=1, b\r\nset-cookie: c=2\r\n"
        + "Link: </1>\r\nLink: </2>\nX-Long: one\r\n  two\r\nContent-Length: 0\r\n\r\n")
    let response = try await client(server.url).response(raw())
    #expect(response.statusCode == 201 && response.headers.values(for: "Set-Cookie") == ["a=1, b", "c=2"])
    #expect(
      response.headers.values(for: "link") == ["</1>", "</2>"] && response.headers["X-Long"] == "one two")
  }
}
