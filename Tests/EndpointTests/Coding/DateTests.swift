import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct DateTests {
  func sentBack(_ text: String) async throws -> String {
    let server = try ScriptedServer { request, peer in
      peer.respond(json: request.method == "GET" ? "\"\(text)\"" : request.body.text)
    }
    let api = try EndpointClient(baseURL: "\(server.url)")
    let date: Date = try await api.get("")
    return try await (api.post("", json: date) as String).filter { $0 != "\"" }
  }

  @Test(arguments: [
    "9999-12-31T23:59:59Z", "9999-12-31T23:59:59.999Z", "0001-01-01T00:00:00Z", "0000-01-01T00:00:00Z",
  ])
  func theEndsOfTimeGoBackAsTheyCame(text: String) async throws { #expect(try await sentBack(text) == text) }

  @Test func theLastTickOf9999StaysInIt() async throws {
    #expect(try await sentBack("9999-12-31T23:59:59.9999999+00:00") == "9999-12-31T23:59:59.999Z")
  }

  @Test(arguments: [
    "2024-01-02T04:04:05+01:00[Europe/Paris]", "2024-01-02T03:04:05Z[!UTC][u-ca=gregory]",
    "2024-01-02 04:04:05 +0100 CET", "2024-01-02 03:23:37+00:19:32",
    "Tue, 02 Jan 2024 03:04:05 GMT", "2024-01-02T01:04:05GMT-02:00",
  ])
  func otherSpellingsGiveTheSameInstant(text: String) async throws {
    #expect(try await sentBack(text) == "2024-01-02T03:04:05Z")
  }

  @Test(arguments: ["2024-01-02T03:04:05[Europe/Paris]", "2024-01-02 03:04:05 CST"])
  func aZonesNameAloneIsAmbiguous(text: String) async throws {
    #expect(
      try await failure(as: Rejected.self) { try await sentBack(text) }.description.contains("ambiguous"))
  }

  @Test func aDateGoesBackToTheMicrosecond() async throws {
    #expect(try await sentBack("2024-01-02T03:04:05.123789Z") == "2024-01-02T03:04:05.123789Z")
    #expect(try await sentBack("2024-01-02T03:04:05.123456700Z") == "2024-01-02T03:04:05.123456Z")
    var random = SeededRandom(seed: 24)
    for _ in 0..<5000 {
      let isFine = random.pick([true, false])
      let year = isFine ? random.int(1900..<2200) : random.int(1000..<10_000)
      let fraction =
        "\(random.int(1000..<2000))".dropFirst() + (isFine ? "\(random.int(1001..<2000))".dropFirst() : "")
      let text = "\(year)-12-31T23:59:\(random.int(10..<60)).\(fraction)Z".replacing(".000Z", with: "Z")
      #expect(Timestamp.format(try Timestamp.parse(text)) == text)
    }
  }
}
