import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ListingEndTests {
  struct Item: Decodable, EndpointPageable { let id: Int }
  struct Batch: Decodable { let items: [Int], next: String? }

  /// `page` gives a page's ids, or nil for a 404.
  func counted(total: Int? = nil, _ page: @escaping @Sendable (Int) -> [Int]?) async throws -> [Int] {
    let server = try ScriptedServer { request, peer in
      guard let ids = page(Int(request.query("page") ?? "") ?? 0) else { return peer.respond(404) }
      peer.respond(
        200, total.map { ["X-Total-Count": "\($0)"] } ?? [:],
        json: "[" + ids.map { #"{"id":\#($0)}"# }.joined(separator: ",") + "]")
    }
    return try await EndpointClient(baseURL: "\(server.url)").pages("", of: [Item].self).items.all().map(\.id)
  }

  @Test func aPagePastTheEndMayRepeatTheLastOrTheFirst() async throws {
    #expect(try await counted { [min($0, 2)] } == [1, 2])
    #expect(try await counted { [$0 > 3 ? 1 : $0] } == [1, 2, 3])
    #expect(
      try await failure { try await counted { _ in [1] } }.description.contains("ignores the page number"))
  }

  @Test func a404IsTheEndOnlyAfterAShortPage() async throws {
    #expect(try await counted { [[1, 2], [3], nil][$0 - 1] } == [1, 2, 3])
    #expect(
      try await failure(as: Rejected.self) { try await counted { [[1, 2], [3, 4], nil][$0 - 1] } }.statusCode
        == 404)
  }

  @Test(arguments: [
    #"</3>; rel="next"; results="false"; cursor="0:2:0""#, "</3>; Results=False; rel=next", "<>; rel=next",
  ])
  func aNextLinkToNothingEnds(last: String) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        200,
        [
          "Link": request.number == 1
            ? #"</0>; rel="previous"; results="false", </2>; rel="next"; results="true""# : last
        ], json: "[\(request.number)]")
    }
    #expect(try await client(server.url).pages("", of: [Int].self).items.all() == [1, 2])
  }

  @Test(arguments: [99, 100], [false, true]) func aHundredEmptyPagesInARowThrow(run: Int, usesCursor: Bool)
    async throws
  {
    let server = try ScriptedServer { request, peer in
      let (number, isLast) = (request.number, request.number == 2 * (run + 1))
      let items = number.isMultiple(of: run + 1) ? "\(number)" : ""
      peer.respond(
        200, isLast ? [:] : ["Link": "</\(number)>; rel=next"],
        json: #"{"items":[\#(items)],"next":"\#(isLast ? "" : "\(number)")"}"#)
    }
    let pages = client(server.url).pages("", of: Batch.self)
    let items = (usesCursor ? pages.cursor("c", \.next) : pages).items(\.items)
    guard run == 100 else { return #expect(try await items.all() == [100, 200]) }
    #expect(try await failure { try await items.all() }.description.contains("100 pages in a row"))
    #expect(server.requests.count == 100)
  }

  @Test func theSameCursorWithNoItemsEnds() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(json: #"{"items":[\#(request.number == 1 ? "1" : "")],"next":"f/1"}"#)
    }
    #expect(
      try await client(server.url).pages("", of: Batch.self).cursor("c", \.next).items(\.items).all() == [1])
  }

  @Test func aPageOfNullIsEmpty() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(json: request.number == 1 ? #"[{"id":1}]"# : "null\n")
    }
    #expect(try await client(server.url).pages("", of: [Item].self).items.all().map(\.id) == [1])
  }

  @Test(arguments: [
    [[0, 0], [5, 7], [0, 0], [9, 9], [3]], [[0], [0], [0]], [[1, 2], [3], [3], [4, 5], [6]],
    [[1]] + Array(repeating: [0], count: 30),
  ])
  func pagesThatLookAlikeAreAllRead(pages: [[Int]]) async throws {
    #expect(try await counted { $0 <= pages.count ? pages[$0 - 1] : [] } == pages.flatMap { $0 })
  }

  @Test func alsoFromAServerThatRepeatsItselfPastTheEnd() async throws {
    let pages = [[0, 0], [5, 7], [0, 0], [9, 9], [3]]
    let items = pages.flatMap { $0 }
    #expect(try await counted { pages[min($0, 5) - 1] } == items)
    #expect(try await counted { pages[$0 > 5 ? 0 : $0 - 1] } == items)
    #expect(try await counted { pages[($0 - 1) % 5] } == items)
  }

  @Test(arguments: [nil, [], [3]] as [[Int]?]) func aStatedTotalMustBeReached(pastTheEnd: [Int]?) async throws
  {
    let page: @Sendable (Int) -> [Int]? = { $0 == 1 ? [1, 2] : $0 == 2 ? [3] : pastTheEnd }
    #expect(try await counted(total: 3, page) == [1, 2, 3])
    await #expect(throws: (any Error).self) { try await counted(total: 50, page) }
  }

  @Test func aStatedTotalShowsTheEndAfterAFullPage() async throws {
    #expect(try await counted(total: 2) { $0 == 1 ? [1, 2] : nil } == [1, 2])
    #expect(try await counted(total: 2) { _ in [1, 2] } == [1, 2])
  }

  @Test func onePageShortOfItsTotalThrowsAfterItsItems() async throws {
    let server = try ScriptedServer.json("[1,2]", headers: ["X-Total-Count": "50"])
    var items: [Int] = []
    let error = try await failure {
      for try await item in client(server.url).pages("", of: [Int].self).items { items.append(item) }
    }
    #expect(items == [1, 2])
    #expect(error.description.contains("2 of the 50"), "\(error)")
  }

  @Test(arguments: [(202, ""), (202, "[]"), (200, "")]) func aLinkedPageThatIsNoPageThrows(
    status: Int, body: String
  ) async throws {
    let server = try ScriptedServer { request, peer in
      if request.number == 1 {
        peer.respond(200, ["Link": "</2>; rel=next"], json: "[1]")
      } else {
        peer.respond(status, json: body)
      }
    }
    #expect(
      try await failure { try await client(server.url).pages("", of: [Int].self).all() }.kind
        == .invalidResponse)
  }

  @Test(arguments: [
    "/2; rel=next", "</1>; rel=first, /2; REL=\"next\"", "</2; rel=next, </9>; rel=last", "</2>; rel='next'",
    "</1; rel=first, </2>; rel=next",
  ])
  func aNextLinkThatCannotBeReadThrows(link: String) async throws {
    let server = try ScriptedServer.json("[1]", headers: ["Link": link])
    let error = try await failure { try await client(server.url).pages("", of: [Int].self).all() }
    #expect(error.description.contains("malformed"), "\(error)")
  }

  @Test func aServerThatRepeatsItselfMayAlsoRefuseALargeNumber() async throws {
    let server = try ScriptedServer { request, peer in
      let page = Int(request.query("page") ?? "") ?? 0
      peer.respond(page > 1000 ? 400 : 200, json: page == 1 ? #"[{"id":1},{"id":2}]"# : #"[{"id":3}]"#)
    }
    #expect(try await client(server.url).pages("", of: [Item].self).items.all().map(\.id) == [1, 2, 3])
  }

  @Test(arguments: [("X-Total-Count", "50"), ("Content-Range", "items 0-0/50")], [false, true])
  func linksMustReachTheTotalIfTheyWereFollowedFromTheStart(
    total: (name: String, value: String), startsLate: Bool
  ) async throws {
    let server = try ScriptedServer { request, peer in
      let link =
        request.number > 1 ? "</1>; rel=first" : "</2>; rel=next" + (startsLate ? ", </0>; rel=prev" : "")
      peer.respond(200, [total.name: total.value, "Link": link], json: "[\(request.number)]")
    }
    let items = try? await client(server.url).pages("", of: [Int].self).items.all()
    #expect(items == (startsLate ? [1, 2] : nil))
  }

  @Test(arguments: [("/list", [1, 2]), ("/other", [1]), ("#part", [1])]) func aLinkCountsIfItsAnchorIsThePage(
    anchor: String, items: [Int]
  ) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        200, request.number == 1 ? ["Link": "</2>; rel=next; anchor=\"\(anchor)\""] : [:],
        json: "[\(request.number)]")
    }
    #expect(try await client(server.url).pages("list", of: [Int].self).items.all() == items)
  }
}
