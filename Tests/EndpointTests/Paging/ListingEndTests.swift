import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct ListingEndTests {
  struct Item: Decodable, EndpointPageable { let id: Int }
  struct Batch: Decodable { let items: [Int], next: String? }

  /// `page` gives a page's ids, or nil for a 404.
  func counted(_ page: @escaping @Sendable (Int) -> [Int]?) async throws -> [Int] {
    let server = try ScriptedServer { request, peer in
      guard let ids = page(request.number) else { return peer.respond(404) }
      peer.respond(json: "[" + ids.map { #"{"id":\#($0)}"# }.joined(separator: ",") + "]")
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
}
