import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct JSONValueTests {
  func answer(_ text: String, decoder: JSONDecoder? = nil) async throws -> JSONValue {
    let server = try ScriptedServer.json(text)
    return try await EndpointClient(baseURL: "\(server.url)", transport: CurlTransport(), decoder: decoder)
      .get("")
  }

  @Test func accessorsGiveOnlyTheirOwnKind() async throws {
    let value = try await answer(#"{"a":[{"s":"1","i":1,"d":1.5,"b":true,"n":null}]}"#)
    let item = try #require(value["a"]?[0])
    let members = ["s", "i", "d", "b", "n", "missing"].map { item[$0] }
    #expect(members.map { $0?.string } == ["1", nil, nil, nil, nil, nil])
    #expect(members.map { $0?.int } == [nil, 1, nil, nil, nil, nil])
    #expect(members.map { $0?.double } == [nil, 1, 1.5, nil, nil, nil])
    #expect(members.map { $0?.bool } == [nil, nil, nil, true, nil, nil])
    #expect(members.map { $0?.isNull } == [false, false, false, false, true, nil])
    #expect([value[0], value["a"]?[1], value["a"]?[-1], value["a"]?["s"]] == [nil, nil, nil, nil])
  }

  @Test(arguments: [
    "9007199254740993", "-9223372036854775808", "18446744073709551615", "123456789012345678901234567890",
    "0.1",
    "1e+300",
  ])
  func aNumberComesBackAsItWas(text: String) async throws {
    #expect(try await answer("[\(text)]").description == "[\(text)]")
  }

  @Test func keysIgnoreTheKeyStrategy() async throws {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    #expect(try await answer(#"{"a_b":{"c_d":1}}"#, decoder: decoder) == ["a_b": ["c_d": 1]])
  }

  @Test func anEmptyBodyIsNotNull() async throws {
    let error = await #expect(throws: Rejected.self) { try await answer("") }
    #expect(error?.problem == .emptyBody)
  }

  @Test func theDeepestJSONIsRead() async throws {
    let text = String(repeating: "[", count: 500) + String(repeating: "]", count: 500)
    #expect(try await answer(text).description == text)
  }

  @Test func aMemberIsChangedInPlace() throws {
    var value: JSONValue = ["spec": ["id": 1, "old": .null]]
    value["spec"]?["id"] = 2
    value["spec"]?["old"] = nil
    #expect(value.description == #"{"spec":{"id":2}}"#)
    #expect(try value["spec"]?.decode(Plan.self) == Plan(id: 2))
    #expect(throws: TransportError.self) { try value.decode(Plan.self) }
  }

  @Test func anyValueSurvivesItsText() throws {
    var random = SeededRandom(seed: 7)
    func value(depth: Int) -> JSONValue {
      switch random.int(0..<(depth > 0 ? 7 : 5)) {
      case 0: return .null
      case 1: return JSONValue(random.int(0..<2) == 0)
      case 2: return JSONValue(Int64(truncatingIfNeeded: random.next()) >> random.int(0..<64))
      case 3: return JSONValue(Double(random.int(-9999..<9999)) / 64)
      case 4: return JSONValue(random.awkwardText())
      case 5: return JSONValue((0..<random.int(0..<4)).map { _ in value(depth: depth - 1) })
      default:
        let members = (0..<random.int(0..<4)).map { _ in (random.awkwardText(), value(depth: depth - 1)) }
        return JSONValue(Dictionary(members) { $1 })
      }
    }
    for _ in 0..<300 {
      let original = value(depth: 4)
      #expect(try JSONDecoder().decode(JSONValue.self, from: original.description.bytes) == original)
    }
  }
}
