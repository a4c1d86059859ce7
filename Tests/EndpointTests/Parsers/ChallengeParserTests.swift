import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ChallengeParserTests {
  func outline(_ header: String) -> [String] {
    AuthenticationChallenge.list(in: header).map {
      ([$0.scheme, $0.token].compactMap { $0 } + $0.parameters.map { "\($0)=\($1)" }.sorted()).joined(
        separator: "|")
    }
  }

  @Test(
    arguments: [
      (
        #"Basic realm="simple", Newauth realm="apps", type=1, title="Login to \"apps\"""#,
        ["basic|realm=simple", #"newauth|realm=apps|title=Login to "apps"|type=1"#]
      ),
      ("Negotiate, NTLM TlRM==, BEARER  Realm = x", ["negotiate", "ntlm|TlRM==", "bearer|realm=x"]),
      (
        #"Bearer realm=https://a/t,scope="repository:a:pull,push" service="r""#,
        ["bearer|realm=https://a/t|scope=repository:a:pull,push|service=r"]
      ),
      (#",, Basic realm="a", realm="b",,"#, ["basic|realm=a"]),
      (#"Basic realm="never closed"#, ["basic|realm=never closed"]),
      (#"realm="no scheme", "a, b", Basic"#, ["basic"]), ("", []),
    ] as [(String, [String])])
  func realHeadersAreRead(header: String, expected: [String]) { #expect(outline(header) == expected) }

  @Test func anyValuesSurviveQuoting() {
    var random = SeededRandom(seed: 16)
    for _ in 0..<500 {
      let written = (0..<random.int(1..<4)).map { _ in
        Dictionary(
          uniqueKeysWithValues: (0..<random.int(0..<4)).map { ("p\($0)", random.awkwardText(0..<8)) })
      }
      let header = written.map { parameters in
        "Scheme "
          + parameters.map { name, value in
            let escaped = value.unicodeScalars.map { $0 == "\"" || $0 == "\\" ? "\\\($0)" : "\($0)" }
            return "\(name.uppercased())=\"\(escaped.joined())\""
          }.joined(separator: random.pick([",", " , "]))
      }.joined(separator: ", ")
      #expect(AuthenticationChallenge.list(in: header).map(\.parameters) == written, "\(header)")
    }
  }
}
