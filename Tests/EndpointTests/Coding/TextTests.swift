import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TextTests {
  static let samples = [
    ("ISO-8859-1", "latin1", "café"), ("\"Windows-1252\"", "cp1252", "5 € – ok"),
    ("iso-8859-15", "iso-8859-15", "€ž"),
    ("koi8-r", "koi8-r", "мир"), ("Shift_JIS", "cp932", "表示"), ("gb2312", "gbk", "中文"),
    ("UTF-16", "utf-16be", "é🙂"), ("utf-16", "utf-16le", "é🙂"),
    ("utf-8", "utf-16", "é"), ("windows-1258", "cp1258", "đa"),
    ("binary", "utf-8", "é"), ("us-ascii", "utf-8", "é"),
  ]

  func serving(_ body: Data, as type: String?, status: Int = 200) throws -> ScriptedServer {
    try ScriptedServer { _, peer in peer.respond(status, type.map { ["Content-Type": $0] } ?? [:], body: body)
    }
  }

  @Test(arguments: samples) func jsonIsReadByItsCharset(label: String, encoding: String, text: String)
    async throws
  {
    let body = try shell("iconv -f utf-8 -t \(encoding)", input: #"{"reason":"\#(text)"}"#.bytes)
    let server = try serving(body, as: "application/json; Charset=\(label)")
    #expect(try await client(server.url).load(CodableEndpoint<[String: String]>()) == ["reason": text])
    let refusing = try serving(body, as: "application/json;charset=\(label)", status: 400)
    #expect(
      try await failure(as: Rejected.self) { try await client(refusing.url).load(raw()) }.serverError?.reason
        == text)
  }

  @Test func jsonInUTF8SurvivesAWrongLabel() async throws {
    let server = try serving(#"["é"]"#.bytes, as: "application/json; charset=ISO-8859-1")
    #expect(try await client(server.url).load(CodableEndpoint<[String]>()) == ["é"])
  }

  @Test func linesAreReadByTheirCharset() async throws {
    let server = try serving(Data([0x22, 0xE9, 0x22, 10]), as: "text/plain; charset=latin1")
    #expect(try await client(server.url).stream(raw()).lines.all() == ["\"é\""])
    #expect(try await client(server.url).stream(raw()).jsonLines(of: String.self).all() == ["é"])
  }

  @Test func anyTextComesBackFromAnyUnicodeForm() throws {
    var random = SeededRandom(seed: 13)
    for _ in 0..<200 {
      let text = "a" + random.awkwardText(0..<random.pick([10, 9000]))
      let (name, encoding) = random.pick([
        ("utf-16le", String.Encoding.utf16LittleEndian), ("utf-16", .utf16BigEndian),
        ("utf-32", .utf32BigEndian), ("utf8", .utf8),
      ])
      let bytes = try #require((random.pick(["", "\u{FEFF}"]) + text).data(using: encoding))
      #expect(
        try Charset.text(of: bytes, in: Charset(contentType: "a/b;charset=\(name)")).utf8.elementsEqual(
          text.utf8))
    }
  }

  @Test(arguments: samples + [("iso-2022-jp", "iso-2022-jp", "日本")]) func textIsReadByItsCharset(
    label: String, encoding: String, text: String
  )
    async throws
  {
    let server = try serving(
      try shell("iconv -f utf-8 -t \(encoding)", input: "a\(text)".bytes), as: "text/csv; charset=\(label)")
    #expect(try await client(server.url).load(Endpoint<String>()) == "a" + text)
  }

  @Test(arguments: [
    (nil, "not UTF-8 at byte 2"), ("a/b; charset=klingon", "klingon, is unknown"),
    ("a/b; charset=euc-jp", "not euc-jp at byte 2"), ("a/b; charset=utf-8//IGNORE", "is unknown"),
  ])
  func noByteOfTextIsReplaced(type: String?, cause: String) async throws {
    let server = try serving(Data([0x61, 0x62, 0xFF]), as: type)
    let error = try await failure(as: Rejected.self) { try await client(server.url).load(Endpoint<String>()) }
    #expect(error.description.contains(cause))
    #expect(error.body.count == 3)
  }

  @Test func aPayloadThatCannotBeParsedSendsNothing() async throws {
    let server = try ScriptedServer.json()
    let controller = client(server.url)
    let error = try await expectFailure(.invalidRequest, Endpoint<Plan>(method: .delete), by: controller)
    #expect(!error.requestWasSent)
    #expect(
      try await failure { try await controller.pages(Endpoint<[Plan]>()).all() }.kind == .invalidRequest)
    #expect(server.connectionCount == 0)
    #expect(try await controller.stream(Endpoint<Plan>()).statusCode == 200)
  }

  /// Each byte comes in a chunk of its own.
  func stream(_ body: Data, as type: String?) async throws -> ResponseStream {
    struct Bytewise: HTTPTransport {
      let body: Data, type: String?
      func send(_ request: TransportRequest) -> TransportResponse {
        var response = TransportResponse(statusCode: 200, headers: type.map { ["Content-Type": $0] } ?? [:])
        response.stream = TransportBody(chunks(body.map { Data([$0]) }))
        return response
      }
    }
    return try await EndpointClient(baseURL: "http://a.test", transport: Bytewise(body: body, type: type))
      .stream("")
  }

  @Test(arguments: samples) func linesFollowTheRuleOfAString(label: String, encoding: String, text: String)
    async throws
  {
    let lines = ["\"a\(text)\"", "\"\(text)\""]
    let body = try shell("iconv -f utf-8 -t \(encoding)", input: lines.joined(separator: "\r\n").bytes)
    #expect(try await stream(body, as: "text/plain; charset=\(label)").lines.all() == lines)
    #expect(
      try await stream(body, as: "a/b; charset=\(label)").jsonLines(of: String.self).all() == [
        "a" + text, text,
      ])
  }

  @Test(arguments: [nil, "a/b; charset=klingon", "a/b; charset=euc-jp"], [0xFF, 0xC3])
  func aLineWithABadByteThrowsAfterThoseBeforeIt(type: String?, last: UInt8) async throws {
    let server = try serving("ok\nab".bytes + [last], as: type)
    var lines = try await client(server.url).stream("").lines.makeAsyncIterator()
    #expect(try await lines.next() == "ok")
    #expect(try await failure { try await lines.next() }.kind == .invalidResponse)
  }
}
