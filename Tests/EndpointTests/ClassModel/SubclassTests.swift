import Endpoint
import TestSupport
import TestTraits
import Testing

class Signed: Endpoint<String> {
  // Names that the library must leave free for its users.
  let decoder = "own"
  let queryItems = 0
  var edit: (inout URLRequest?) -> Void = { _ in }

  init(_ path: String) { super.init(pathPrefix: path, mimeTypes: ["*/*"]) }

  override func urlRequest(page: Int = 1, extraHeaders: [String: String] = [:]) -> URLRequest? {
    var request = super.urlRequest(page: page, extraHeaders: extraHeaders)
    request?.setValue("page-\(page)", forHTTPHeaderField: "X-Signature")
    edit(&request)
    return request
  }

  override func parse(data: Data, page: Int = 1) throws -> String {
    guard !data.isEmpty else { throw TestFailure("mine") }
    return "\(data.text) on \(page)"
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct SubclassTests {
  @Test func overridesAreHonouredWithTheDefaultServerAndToken() async throws {
    let server = try ScriptedServer.json("7")
    let controller = client(server.url)
    controller.addAuthBearer(authToken: "house")
    #expect(try await controller.load(Signed("a b"), page: 3) == "7 on 3")
    let request = try #require(server.requests.first)
    #expect(request.target == "/a%20b" && request.headers["X-Signature"] == "page-3")
    #expect(request.headers.values(for: "Authorization") == ["Bearer house"])
  }

  @Test func anOverrideThatChangesTheServerLeavesTheTokenHome() async throws {
    let (home, other) = (try ScriptedServer.json(), try ScriptedServer.json())
    let (controller, endpoint) = (client(home.url), Signed("x"))
    controller.addAuthBearer(authToken: "house")
    endpoint.edit = { $0?.url = other.url }
    try await controller.load(endpoint)
    #expect(other.requests.map { $0.headers["Authorization"] } == [nil])
  }

  @Test(arguments: [false, true]) func aTokenThatAnOverrideCopiesIntoItsHeadersStaysHomeToo(editsResult: Bool)
    async throws
  {
    final class Copying: Endpoint<Data> {
      var target: URL?
      var editsResult = false

      override func urlRequest(page: Int = 1, extraHeaders: [String: String] = [:]) -> URLRequest? {
        headers.merge(extraHeaders) { $1 }
        if !editsResult { serverUrl = target }
        var request = super.urlRequest(page: page, extraHeaders: extraHeaders)
        if editsResult { request?.url = target }
        return request
      }
    }
    let (home, other) = (try ScriptedServer.json(), try ScriptedServer.json())
    let controller = client(home.url)
    controller.addAuthBearer(authToken: "house")
    for server in [home, other] {
      let endpoint = Copying(pathPrefix: "x")
      endpoint.target = server.url
      endpoint.editsResult = editsResult
      for _ in 0..<2 { try await controller.load(endpoint) }
    }
    #expect(
      home.requests.map { $0.headers.values(for: "Authorization") } == [["Bearer house"], ["Bearer house"]])
    #expect(other.requests.map { $0.headers["Authorization"] } == [nil, nil])
  }

  @Test func theUsersOwnErrorPassesThrough() async throws {
    let server = try ScriptedServer.json("")
    #expect(
      try await failure(as: TestFailure.self) { try await client(server.url).load(Signed("x")) }.description
        == "mine")
  }

  @Test func aURLRequestsTimeoutIsHonoured() async throws {
    let (quick, silent, endpoint) = (try ScriptedServer.json(), try ScriptedServer.silent(), Signed("x"))
    for interval in [Double.infinity, .nan, 1e300, 0, -1] {
      endpoint.edit = { $0?.timeoutInterval = interval }
      #expect(try await client(quick.url).load(endpoint) == "{} on 1")
    }
    endpoint.edit = { $0?.timeoutInterval = 0.1 }
    #expect(try await expectFailure(.notResponding, endpoint, by: client(silent.url)).timeout == .firstByte)
  }

  @Test func theBaseClassSaysThatItCannotParse() async throws {
    let server = try ScriptedServer.json()
    #expect(
      try await expectFailure(.invalidRequest, Endpoint<Plan>(serverUrl: server.url)).description.contains(
        "CodableEndpoint"))
  }
}
