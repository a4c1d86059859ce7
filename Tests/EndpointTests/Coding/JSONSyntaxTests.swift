import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct JSONSyntaxTests {
  @Test(arguments: [
    (#"{"a":"x\ud83d hush"}"#, "during string parse"), (#"{"é":NaN}"#, "line 1, column 6: invalid value"),
    ("{\r\n // hush\r\n}", "line 2, column 2"), (#"{"a":"1"/* */}"#, "column 9"), ("{'a':1}", "column 2"),
    ("{hush:1}", "column 2"), (#"{"a":hush}"#, "column 6"), (#"{"a":"b" "c":"d"}"#, "column 10"),
    (#"{"a" "b"}"#, "column 6"), (#"{"a":"hush"#, "unexpected end"),
    ("{\"a\":\"b\nc\"}", "unescaped control character"), (#"{"a":"\q"}"#, "invalid escape"),
    ("{}\n{}", "line 2, column 1"),
    ("{} hush", "column 4"), ("<html>hush", "Endpoint<String>"), (#"{"a":"b",,}"#, "column 10"),
  ])
  func aFaultHasItsPlaceAndCause(body: String, expected: String) async throws {
    let server = try ScriptedServer.json(body)
    let error = try await failure(as: Rejected.self) {
      try await client(server.url).load(CodableEndpoint<[String: String]>())
    }
    #expect(error.description.contains("not valid JSON"))
    #expect(error.description.contains(expected))
    #expect(!error.description.contains("hush"))
  }

  @Test func aByteThatIsNotUTF8IsNamed() async throws {
    let error = try await failure(as: DecodingError.self) {
      try JSONCoding.decode(String.self, from: Data([0x22, 0xE9, 0x22]))
    }
    #expect(JSONCoding.explain(error).contains("invalid utf-8"))
  }

  @Test func anyStartOfValidJSONIsCalledInvalid() async throws {
    var random = SeededRandom(seed: 13)
    func value(_ depth: Int) -> Any {
      switch random.int(0..<(depth > 3 ? 4 : 6)) {
      case 0: random.awkwardText() + "\n\u{1}"
      case 1: Double(random.int(-999..<999)) * random.pick([1, 0.001, 1e30])
      case 2: true
      case 3: NSNull()
      case 4: (0..<random.int(0..<4)).map { _ in value(depth + 1) }
      default:
        Dictionary((0..<random.int(0..<4)).map { _ in (random.awkwardText(), value(depth + 1)) }) { $1 }
      }
    }
    for _ in 0..<500 {
      let encoder = JSONEncoder()
      encoder.outputFormatting = random.pick([[], .prettyPrinted])
      let bytes = Array(try encoder.encode(UntypedJSON([value(0)])))
      let start = Data(bytes.prefix(random.int(1..<bytes.count)))
      let error = try await failure(as: DecodingError.self) {
        try JSONCoding.decode([String].self, from: start)
      }
      #expect(JSONCoding.explain(error).hasPrefix("it is not valid JSON"), "\(start.text)")
    }
  }
}
