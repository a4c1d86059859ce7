import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct MisfitNumberTests {
  struct Row: Decodable {
    static let count = Shared(0)
    let wide: Int
    let narrow: [UInt8]

    init(from decoder: any Decoder) throws {
      enum Key: CodingKey { case wide, narrow }
      Self.count.increment()
      let fields = try decoder.container(keyedBy: Key.self)
      (wide, narrow) = (
        try fields.decode(Int.self, forKey: .wide), try fields.decode([UInt8].self, forKey: .narrow)
      )
    }
  }

  func explanation(rows count: Int, bad: Int, number: String, wide: Int) -> String? {
    let rows = (0..<count).map {
      #"{"note":"[{\"\#(number),:\\","wide":\#(wide), "narrow" : [7,\#($0 == bad ? number : "8")]}"#
    }
    let json = #"{"a\u00e9":[\#(rows.joined(separator: ","))]}"#.bytes
    return #expect(throws: DecodingError.self) { try JSONCoding.decode([String: [Row]].self, from: json) }
      .map(JSONCoding.explain)
  }

  @Test func thePlaceIsNamedAmongEqualNumbersAndLikeText() {
    var random = SeededRandom(seed: 28)
    for _ in 0..<24 {
      let (count, number) = (random.pick([1, 30, 1500]), random.pick(["300", "-1", "2.5", "1e+99"]))
      let bad = random.int(0..<count)
      let text = explanation(rows: count, bad: bad, number: number, wide: random.pick([300, -1, 3000]))
      #expect(text?.hasPrefix("at aé[\(bad)].narrow[1], the number does not fit") == true, "\(text as Any)")
    }
  }

  @Test func aLargeBodyIsDecodedOnce() {
    Row.count.value = 0
    #expect(
      explanation(rows: 20_000, bad: 19_999, number: "300", wide: 1)
        == "at aé[19999].narrow[1], the number does not fit its type")
    #expect(Row.count.value == 20_000)
  }
}
