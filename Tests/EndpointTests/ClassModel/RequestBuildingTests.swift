import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RequestBuildingTests {
  let server: ScriptedServer
  let controller: Controller

  init() throws {
    server = try .json()
    controller = client(server.url)
  }

  func sent(_ endpoint: Endpoint<Data>) async throws -> WireRequest {
    try await controller.load(endpoint)
    return try #require(server.requests.last)
  }

  func refusal(_ endpoint: Endpoint<Data>) async throws -> String {
    let error = try await expectFailure(.invalidRequest, endpoint, by: controller)
    #expect(!error.requestWasSent && server.connectionCount == 0)
    #expect(controller.urlRequest(forEndpoint: endpoint) == nil)
    return error.description
  }

  @Test func partsJoinIntoOneURL() async throws {
    let endpoint = Endpoint<Data>(
      serverUrl: server.url / "v2", pathPrefix: "teams", objId: "7", pathSuffix: "members",
      queryParams: ["full": "1"])
    #expect(try await sent(endpoint).target == "/v2/teams/7/members?full=1")
    #expect(endpoint.url()?.absoluteString == "\(server.url)/v2/teams/7/members?full=1")
    #expect(endpoint.urlRequest()?.url == endpoint.url())
    #expect(Endpoint<Data>(pathPrefix: "a").url(defaultServerUrl: server.url) == server.url / "a")
    #expect(Endpoint<Data>(pathPrefix: "a").url() == nil)
  }

  @Test func queryIsEscapedAndSorted() async throws {
    let query = ["sig": "a+b c", "filter[name]": "x", "page size": "1", "naïve": "é", "a&b=c": "%41"]
    #expect(
      try await sent(Endpoint(queryParams: query)).target
        == "/?a%26b%3Dc=%2541&filter%5Bname%5D=x&na%C3%AFve=%C3%A9&page%20size=1&sig=a%2Bb%20c")
  }

  @Test func queryItemsKeepOrderAndRepeatAfterTheServersOwn() async throws {
    let items = [("id", "2"), ("flag", nil), ("id", "1")].map(URLQueryItem.init)
    let endpoint = Endpoint<Data>(
      serverUrl: URL(string: "\(server.url)/v1?api-version=1#top"), pathPrefix: "x", queryParams: ["b": "2"],
      queryItems: items)
    #expect(try await sent(endpoint).target == "/v1/x?api-version=1&b=2&id=2&flag&id=1")
  }

  @Test(arguments: ["/v1", "/v1/"], ["x/", "/x/"])
  func oneSlashJoinsAndATrailingOneStays(base: String, path: String) async throws {
    #expect(
      try await sent(Endpoint(serverUrl: URL(string: "\(server.url)\(base)"), pathPrefix: path)).target
        == "/v1/x/")
  }

  @Test(arguments: [
    ("group/proj", "group%2Fproj"), ("../admin", "..%2Fadmin"), ("%2e%2e", "%252e%252e"),
    ("a?b#c", "a%3Fb%23c"),
  ])
  func objIdIsOneSegment(id: String, segment: String) async throws {
    #expect(try await sent(Endpoint(pathPrefix: "items", objId: id)).target == "/items/\(segment)")
  }

  @Test(arguments: ["", ".", ".."])
  func objIdNeverNamesTheCollection(id: String) async throws {
    #expect(try await refusal(Endpoint(pathPrefix: "items", method: .delete, objId: id)).contains("objId"))
  }

  @Test(arguments: ["..", "a/../b", "a/.", "a\nb", "a\0", "a\r"])
  func pathCannotClimbOrBreakTheLine(path: String) async throws {
    #expect(try await refusal(Endpoint(pathPrefix: path)).contains("path"))
    #expect(try await refusal(Endpoint(pathPrefix: "x", pathSuffix: path)).contains("path"))
  }

  @Test func anEncodedURLGoesOutExactly() async throws {
    let target = "/a%2Fb/%2E%2E/../c;v=1//d?sig=a%2Bb+c&x=%7E&x"
    #expect(try await sent(Endpoint(serverUrl: URL(string: "\(server.url)\(target)"))).target == target)
  }

  @Test(arguments: [false, true]) func formIsEscaped(otherSpelling: Bool) async throws {
    let form = ["a&b=c": "1+1 2", "naïve": ""]
    let request = try await sent(
      otherSpelling ? Endpoint(method: .post, formData: form) : Endpoint(method: .post, formParams: form))
    #expect(request.body.text == "a%26b%3Dc=1%2B1%202&na%C3%AFve=")
    #expect(request.headers["Content-Type"] == "application/x-www-form-urlencoded")
  }

  @Test(arguments: [
    EndpointHttpMethod.post, .put, .patch, .delete, .options, .get, .init(rawValue: "REPORT"),
  ])
  func anyMethodSendsItsJSON(method: EndpointHttpMethod) async throws {
    let request = try await sent(Endpoint(method: method, jsonParams: ["a": 1]))
    #expect((request.method, request.body.text) == (method.rawValue, #"{"a":1}"#))
    #expect(request.headers["Content-Type"] == "application/json")
    #expect(try await sent(Endpoint()).head.hasPrefix("GET / "))
    #expect(server.requests.last?.headers["Content-Length"] == nil && server.connectionCount == 1)
  }

  @Test func jsonParamsTakeWhatPeopleHave() async throws {
    let parsed = try JSONSerialization.jsonObject(with: #"{"f":1.5,"n":1,"s":"x","t":true}"#.bytes)
    let params: [String: Any] = [
      "at": Date(timeIntervalSince1970: 1_704_164_645), "none": Int?.none as Any, "null": NSNull(),
      "list": [1, "a", false],
      "plan": Plan(id: 1), "parsed": parsed, "some": Optional([Date(timeIntervalSince1970: 0.25)]) as Any,
    ]
    #expect(
      try await sent(Endpoint(method: .post, jsonParams: params)).body.text
        == #"{"at":"2024-01-02T03:04:05Z","list":[1,"a",false],"none":null,"null":null,"#
        + #""parsed":{"f":1.5,"n":1,"s":"x","t":true},"plan":{"id":1},"some":["1970-01-01T00:00:00.250Z"]}"#)
  }

  @Test func badJSONValuesNameTheirKey() async throws {
    for value: Any in [
      Double.nan, Float.infinity, NSObject(), Date(timeIntervalSince1970: .nan), [1: NSObject()],
    ] {
      #expect(
        try await refusal(Endpoint(method: .post, jsonParams: ["outer": ["inner": [value]]])).contains(
          "outer.inner[0]"))
    }
    let deep = (0..<600).reduce([1] as [Any]) { inner, _ in [inner] }
    #expect(try await refusal(Endpoint(method: .post, jsonParams: ["a": deep])).contains("nesting"))
  }

  @Test func encodableBodyUsesTheUsersEncoder() async throws {
    struct Order: Encodable { let unitPrice = 3 }
    let encoder = JSONEncoder()
    encoder.keyEncodingStrategy = .convertToSnakeCase
    #expect(
      try await sent(Endpoint(method: .post, json: Order(), encoder: encoder)).body.text
        == #"{"unit_price":3}"#)
  }

  @Test func twoBodiesAreRefused() async throws {
    #expect(
      try await refusal(Endpoint(method: .post, formParams: ["a": "1"], body: Data([1]))).contains(
        "formParams and body"))
    #expect(
      try await refusal(Endpoint(method: .post, jsonParams: ["a": 1], json: 1)).contains(
        "jsonParams and json"))
  }

  @Test func rawBodyHasOnlyTheTypeItIsGiven() async throws {
    #expect(try await sent(Endpoint(method: .post, body: Data([0, 1]))).headers["Content-Type"] == nil)
    let request = try await sent(Endpoint(method: .put, contentType: "image/png", body: Data([0, 1])))
    #expect(request.headers["Content-Type"] == "image/png" && request.body == Data([0, 1]))
    #expect(try await sent(Endpoint(method: .post)).headers["Content-Length"] == "0")
  }

  @Test(arguments: ["a\r\nX-Evil: 1", "a\nb", "a\0b"])
  func controlCharactersNeverGoOut(text: String) async throws {
    _ = try await refusal(Endpoint(headers: ["X-Note": text]))
    _ = try await refusal(Endpoint(headers: [text: "1"]))
    _ = try await refusal(Endpoint(headers: ["User-Agent": text]))
    _ = try await refusal(Endpoint(method: .init(rawValue: text)))
    _ = try await refusal(Endpoint(method: .post, contentType: text))
    #expect(throws: TransportError.self) { try RequestURL("http://h/" + text) }
    controller.addAuthBearer(authToken: text)
    _ = try await refusal(Endpoint())
  }

  @Test(arguments: [
    "file:///etc/hostname", "ftp://127.0.0.1/x", "127.0.0.1/x", "http:///x", "http://127.0.0.1:99999/",
  ])
  func onlyHTTPURLsAreSent(text: String) async throws {
    #expect(try await refusal(Endpoint(serverUrl: URL(string: text)!)).contains("URL"))
  }

  @Test func noServerIsAnError() async throws {
    #expect(try await expectFailure(.invalidRequest, raw("x")).description.contains("defaultServerUrl"))
  }

  @Test func anEmptyHeaderIsSentEmpty() async throws {
    #expect(try await sent(Endpoint(headers: ["X-Empty": ""])).headers["X-Empty"] == "")
  }

  @Test func framingHeadersCannotLie() async throws {
    try await expectFailure(
      .invalidRequest, Endpoint<Data>(method: .post, headers: ["content-length": "9"], body: Data([1])),
      by: controller)
    let request = try await sent(Endpoint(method: .post, headers: ["content-length": "1"], body: Data([1])))
    #expect(request.headers.values(for: "Content-Length") == ["1"])
  }

  @Test func oneHeaderInTwoSpellingsIsAmbiguous() async throws {
    #expect(try await refusal(Endpoint(headers: ["X-A": "1", "x-a": "2"])).contains("twice"))
  }

  @Test func theEndpointsCredentialsWinOverTheControllers() async throws {
    controller.addAuthBearer(authToken: "house")
    #expect(try await sent(Endpoint()).headers.values(for: "Authorization") == ["Bearer house"])
    #expect(
      controller.urlRequest(forEndpoint: raw())?.value(forHTTPHeaderField: "Authorization") == "Bearer house")
    #expect(
      try await sent(Endpoint(headers: ["authorization": "Own"])).headers.values(for: "Authorization") == [
        "Own"
      ])
    #expect(
      try await sent(Endpoint(username: "é", password: "p:w")).headers["Authorization"] == "Basic w6k6cDp3")
    let inURL = URL(string: "http://%C3%A9:p%3Aw@127.0.0.1:\(server.port)")
    #expect(try await sent(Endpoint(serverUrl: inURL)).headers["Authorization"] == "Basic w6k6cDp3")
    controller.removeAuthToken()
    #expect(try await sent(Endpoint()).headers["Authorization"] == nil)
  }

  @Test(arguments: [true, false]) func theTokenStaysHome(hasDefaultServer: Bool) async throws {
    let other = try ScriptedServer.json()
    let controller = client(hasDefaultServer ? server.url : nil)
    controller.addAuthBearer(authToken: "house", origin: hasDefaultServer ? nil : server.url)
    for url in [other.url, server.url] { try await controller.load(raw(at: url)) }
    #expect(server.requests.map { $0.headers["Authorization"] } == ["Bearer house"])
    #expect(other.requests.map { $0.headers["Authorization"] } == [nil])
  }

  @Test func aTokenWithNoHomeGoesNowhere() async throws {
    final class Sub: Endpoint<Data> {}
    let controller = client()
    controller.addAuthBearer(authToken: "house")
    for endpoint in [raw(at: server.url), Sub(serverUrl: server.url)] {
      #expect(
        try await expectFailure(.invalidRequest, endpoint, by: controller).description.contains("origin:"))
    }
    #expect(server.connectionCount == 0)
  }

  @Test func pagingParametersFollowThePayload() async throws {
    struct Usual: Codable, EndpointPageable {}
    struct FromZero: Codable, EndpointPageable {
      static let perPage = 5
      static let perPageLabel = "limit"
      static let pageLabel = "p"
      static let pageOffset = -1
    }
    #expect(
      CodableEndpoint<Usual>(serverUrl: server.url).urlRequest(page: 3)?.url?.query == "page=3&per_page=30")
    #expect(CodableEndpoint<[FromZero]>(serverUrl: server.url).urlRequest()?.url?.query == "p=0&limit=5")
    #expect(
      CodableEndpoint<Usual>(serverUrl: server.url, queryParams: ["per_page": "9"]).url()?.query
        == "per_page=9&page=1")
    #expect(CodableEndpoint<Plan>(serverUrl: server.url).url(page: 3)?.query == nil)
    #expect(CodableEndpoint<FromZero>(serverUrl: server.url).url(page: .min) == nil)
  }

  @Test func extraHeadersYieldToTheEndpoints() {
    let request = Endpoint<Data>(serverUrl: server.url, headers: ["x-a": "own"]).urlRequest(extraHeaders: [
      "X-A": "extra", "X-B": "2",
    ])
    #expect(
      request?.value(forHTTPHeaderField: "X-A") == "own" && request?.value(forHTTPHeaderField: "X-B") == "2")
  }

  @Test func endpointsCompareByWhatTheyDescribe() {
    func make(_ id: String, _ json: Int = 1) -> Endpoint<Plan> {
      CodableEndpoint(pathPrefix: "p", objId: id, jsonParams: ["a": json, "b": 2])
    }
    #expect(make("1") == make("1") && make("1") != make("2") && make("1") != make("1", 2))
    #expect(
      FileDownloadEndpoint(destination: URL(fileURLWithPath: "/a"))
        != FileDownloadEndpoint(destination: URL(fileURLWithPath: "/b")))
  }

  @Test func anyTextSurvivesTheWire() async throws {
    var random = SeededRandom(seed: 11)
    for _ in 0..<150 {
      let (id, name, value) = ("i" + random.awkwardText(), random.awkwardText(), random.awkwardText(0..<12))
      let request = try await sent(
        Endpoint(
          pathPrefix: "p", method: .post, objId: id, queryParams: [name: value], formParams: [name: value]))
      let parts = try #require(URLComponents(string: request.target))
      #expect(parts.percentEncodedPath.split(separator: "/").map(\.removingPercentEncoding) == ["p", id])
      #expect(parts.queryItems == [URLQueryItem(name: name, value: value)] && !request.target.contains("+"))
      #expect(request.body.text == parts.percentEncodedQuery)
    }
  }

  @Test func onlyOneLeadingSlashIsASeparator() async throws {
    #expect(try await sent(Endpoint(pathPrefix: "/bucket", pathSuffix: "//a")).target == "/bucket//a")
  }
}
