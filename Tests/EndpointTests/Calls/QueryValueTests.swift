import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct QueryValueTests {
  enum Order: String, QueryValue { case newest }

  struct Unwritable: QueryValue {
    func writeQueryText(_ write: (String) -> Void) throws { throw TestFailure("no") }
  }

  let server: ScriptedServer
  let api: EndpointClient

  init() throws {
    server = try ScriptedServer.json()
    api = try EndpointClient(baseURL: "\(server.url)", transport: CurlTransport())
  }

  @Test func eachKindOfValueHasItsText() async throws {
    let (cursor, page): (String?, Int?) = (nil, 2)
    let date = Date(timeIntervalSince1970: 1_700_000_000.25)
    try await api.get(
      "q?first=1",
      query: [
        "limit": 10, "watch": true, "after": cursor, "page": page, "match[]": ["up", "a b"], "since": date,
        "order": Order.newest, "none": [Int](), "set": Set([3, 1, 2]), "ratio": 0.5, "whole": 2.0,
        "big": UInt64.max,
      ])
    #expect(
      server.requests.first?.target
        == "/q?first=1&big=18446744073709551615&limit=10&match%5B%5D=up&match%5B%5D=a%20b&order=newest&page=2"
        + "&ratio=0.5&set=1&set=2&set=3&since=2023-11-14T22%3A13%3A20.250Z&watch=true&whole=2")
  }

  @Test func aFormRepeatsAKey() async throws {
    try await api.post("f", body: .form(["id": [1, 2], "note": String?.none, "on": false]))
    #expect(server.requests.first?.body.text == "id=1&id=2&on=false")
  }

  @Test func aDictionaryOfStringsStillConverts() async throws {
    let fields = ["b": "2", "a": "1"]
    try await api.post("f", body: .form(fields), query: fields)
    #expect(server.requests.map { "\($0.target) \($0.body.text)" } == ["/f?a=1&b=2 a=1&b=2"])
  }

  @Test func aValueThatCannotBeSentIsNamed() async throws {
    let cases: [(any QueryValue, String)] = [
      (Double.nan, "not finite"), ([1, Float.infinity], "not finite"), (Decimal.nan, "not finite"),
      (Date(timeIntervalSince1970: 1e15), "outside the years"), (Unwritable(), "threw TestFailure"),
    ]
    for (value, cause) in cases {
      for error in [
        try await failure { try await api.get("q", query: ["step": value]) },
        try await failure { try await api.post("q", body: .form(["step": value])) },
      ] {
        #expect(error.kind == .invalidRequest)
        #expect(error.url?.hasPrefix("\(server.url)/q") == true)
        #expect(error.description.contains("\"step\""))
        #expect(error.description.contains(cause))
      }
    }
    #expect(server.requests.isEmpty)
  }

  @Test func anyValuesReadBackFromTheWire() async throws {
    var random = SeededRandom(seed: 26)
    for _ in 0..<100 {
      let (name, texts) = (
        "t" + random.awkwardText(), (0..<random.int(0..<4)).map { _ in random.awkwardText() }
      )
      let number = Double(bitPattern: random.next())
      guard number.isFinite else { continue }
      try await api.get("q", query: [name: texts, "n": number])
      let items = try #require(URLComponents(string: server.requests.last?.target ?? "")?.queryItems)
      #expect(items.first?.value.flatMap(Double.init) == number)
      #expect(Array(items.dropFirst()) == texts.map { URLQueryItem(name: name, value: $0) })
    }
  }
}
