import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct JSONSyntaxTests {
  @Test(arguments: [
    (#"{"a":"x\ud83d hush"}"#, "line 1, column 8 (byte 7): an escape for a lone surrogate"),
    (#"{"a":"\uDE00"}"#, "column 7 (byte 6): an escape for a lone"),
    (#"{"é":NaN}"#, "column 6 (byte 6): NaN"), (#"{"a":-Infinity}"#, "Infinity"),
    ("{\r\n // hush\r\n}", "line 2, column 2 (byte 4): a comment"),
    (#"{"a":"1"/* */}"#, "a comment"), ("{'a':1}", "single quotes"),
    ("{hush:1}", "a key without double quotes"), (#"{"a":hush}"#, "word without quotes"),
    (#"{"a":"b" "c":"d"}"#, "a comma or a closing bracket is missing"), (#"{"a" "b"}"#, "a colon"),
    (#"{"a":"hush"#, "(byte 10): the text ends too soon"),
    ("{\"a\":\"b\nc\"}", "a line break"), (#"{"a":"\q"}"#, "an invalid escape"), ("{}\n{}", "jsonLines"),
    ("{} hush", "other text follows"),
    ("<html>hush", "HTML or XML"), ("hush", "Endpoint<String>"), (#"{"a":"b",,}"#, "a key without"),
  ])
  func aFaultHasItsPlaceAndCause(body: String, expected: String) async throws {
    let server = try ScriptedServer.json(body)
    let error = try await failure(as: Rejected.self) {
      try await client(server.url).load(CodableEndpoint<[String: String]>())
    }
    #expect(error.description.contains("not valid JSON at line"))
    #expect(error.description.contains(expected))
    #expect(!error.description.contains("hush"))
  }

  @Test func aByteThatIsNotUTF8IsFound() {
    #expect(JSONSyntax.firstFault(in: [0x22, 0xC3, 0xA9, 0xE9, 0x22])?.offset == 3)
    #expect(
      ["[1,]", "[01]", "[1.]", "[1e+]"].map { JSONSyntax.firstFault(in: Array($0.utf8))?.offset } == [
        3, 1, 3, 4,
      ])
  }

  @Test func validJSONHasNoFaultAndAnyStartOfItHasOne() throws {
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
      #expect(JSONSyntax.firstFault(in: bytes) == nil)
      #expect(JSONSyntax.firstFault(in: Array(bytes.prefix(random.int(bytes.indices)))) != nil)
    }
  }
}
