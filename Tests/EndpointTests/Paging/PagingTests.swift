import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct PagingTests {
  struct Item: Codable, Equatable, EndpointPageable {
    let id: Int
  }

  struct Envelope: Codable, EndpointPageable {
    let results: [Int]
    let next: String?
  }

  @Test(arguments: ["[]", ""]) func pagesAreCountedLazilyUntilAnEmptyOne(ending: String) async throws {
    let server = try ScriptedServer { request, peer in
      let page = Int(request.query("page") ?? "") ?? 0
      peer.respond(
        200, ["Link": "</style>; rel=preload"], json: page > 3 ? ending : #"[{"id":\#(page)},{"id":0}]"#)
    }
    let pages = client(server.url).pages(CodableEndpoint<[Item]>())
    #expect(try await pages.items.prefix(3).all().map(\.id) == [1, 0, 2] && server.requests.count == 2)
    #expect(try await pages.all().map(\.[0].id) == [1, 2, 3] && server.requests.count == 6)
  }

  @MainActor @Test func linksAreFollowedWithTheirCredentials() async throws {
    let server = try ScriptedServer { request, peer in
      let links = [
        #"</9>; rel=last, <next?a=1,2>; title="a, b"; REL="Next prefetch""#, "<../v2/third>; rel=next",
        "</1>; rel=prev",
      ]
      peer.respond(
        200, ["Link": links[request.number - 1]],
        json: request.number == 2 ? "[]" : #"[{"id":\#(request.number)}]"#)
    }
    let controller = client(server.url)
    controller.addAuthBearer(authToken: "t")
    var ids: [Int] = []
    for try await item in controller.pages(CodableEndpoint<[Item]>(pathPrefix: "v1/items")).items {
      ids.append(item.id)
    }
    #expect(
      ids == [1, 3]
        && server.requests.map(\.target) == ["/v1/items?page=1&per_page=30", "/v1/next?a=1,2", "/v2/third"])
    #expect(server.requests.allSatisfy { $0.headers["Authorization"] == "Bearer t" })
  }

  @Test func aCursorInTheBodyIsSentBack() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        json: request.query("after") == nil
          ? #"{"results":[1,2],"next":"a+b/="}"# : #"{"results":[3],"next":""}"#)
    }
    #expect(
      try await client(server.url).pages(CodableEndpoint<Envelope>()).cursor("after", \.next).items(\.results)
        .all() == [1, 2, 3])
    #expect(server.requests.last?.target == "/?page=1&per_page=30&after=a%2Bb%2F%3D")
  }

  @Test func anEnvelopeWithoutItemsEndsTheCount() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(json: #"{"results":[\#(request.number < 3 ? "\(request.number)" : "")]}"#)
    }
    #expect(try await client(server.url).pages(CodableEndpoint<Envelope>()).items(\.results).all() == [1, 2])
  }

  @Test func loopsAndIgnoredPageNumbersAreErrors() async throws {
    let looping = try ScriptedServer { request, peer in
      peer.respond(200, ["Link": "</\(request.number % 2)>; rel=next"], json: "[\(request.number)]")
    }
    var seen: [Int] = []
    let loop = try await failure {
      for try await id in client(looping.url).pages(CodableEndpoint<[Int]>()).items { seen.append(id) }
    }
    #expect(loop.description.contains("loop") && seen == [1, 2, 3])
    let deaf = try ScriptedServer { request, peer in
      peer.respond(json: #"[{"id":1,"time":\#(request.number)}]"#)
    }
    #expect(
      try await failure { try await client(deaf.url).pages(CodableEndpoint<[Item]>()).all() }.description
        .contains("ignores the page number"))
    let stuck = try ScriptedServer.json(#"{"results":[1],"next":"same"}"#)
    #expect(
      try await failure {
        try await client(stuck.url).pages(CodableEndpoint<Envelope>()).cursor("c", \.next).all()
      }.description.contains("loop"))
    #expect(try await client(deaf.url).pages(CodableEndpoint<[Plan]>()).all().count == 1)
  }

  @Test(arguments: [false, true]) func whatWasTakenOffAtAnotherOriginStaysOff(leavesByRedirect: Bool)
    async throws
  {
    let homeURL = Shared("")
    let away = try ScriptedServer { _, peer in
      peer.respond(200, ["Link": "<\(homeURL.value)/back>; rel=next"], json: "[2]")
    }
    let home = try ScriptedServer { request, peer in
      guard request.target != "/back" else { return peer.respond(json: "[3]") }
      peer.respond(
        leavesByRedirect ? 303 : 200, ["Link": "<\(away.url)/>; rel=next", "Location": "\(away.url)/"],
        json: "[1]")
    }
    homeURL.value = "\(home.url)"
    let endpoint = CodableEndpoint<[Int]>(
      method: .post, json: ["q": 1], headers: ["X-Api-Key": "k"], username: "u", password: "p")
    #expect(try await client(home.url).pages(endpoint).items.all().suffix(2) == [2, 3])
    let back = try #require(home.requests.last)
    #expect(back.method == "GET")
    #expect(back.body.isEmpty)
    #expect(back.headers["X-Api-Key"] == nil)
    #expect(back.headers["Authorization"] == nil)
  }
}
