import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CookieTests {
  typealias Cookie = CurlTransport.Cookie

  let transport = CurlTransport(options: .init(keepsCookies: true))
  let server: ScriptedServer

  init() throws {
    server = try ScriptedServer { request, peer in
      let sent = request.headers.values(for: "Cookie").joined(separator: "\n")
      peer.respond(
        request.target == "/refuse" ? 403 : 200, request.query("set").map { ["Set-Cookie": $0] } ?? [:],
        body: ((request.target == "/refuse" ? "bad " : "") + sent).bytes)
    }
  }

  @discardableResult
  func sent(_ path: String = "", set: String? = nil, own: String? = nil) async throws -> String {
    let endpoint = Endpoint<String>(
      pathPrefix: path, queryParams: set.map { ["set": $0] }, headers: own.map { ["Cookie": $0] })
    return try await Controller(defaultServerUrl: server.url, transport: transport).load(endpoint)
  }

  @Test func theJarCanBeSeededReadAndCleared() async throws {
    #expect(transport.cookies.isEmpty)
    try transport.setCookie(Cookie(name: "a", value: "1", domain: "127.0.0.1"))
    #expect(try await sent(set: "a=2; HttpOnly; Path=/") == "a=1")
    #expect(transport.cookies == [Cookie(name: "a", value: "2", domain: "127.0.0.1")])
    try transport.setCookie(Cookie(name: "a", value: "3", domain: "127.0.0.1"))
    #expect(try await sent() == "a=3")
    try transport.setCookie(Cookie(name: "a", value: "", domain: "127.0.0.1", expires: .distantPast))
    #expect(try await sent(set: "b=1") == "")
    transport.removeAllCookies()
    #expect(try await sent() == "")
    #expect(transport.cookies.isEmpty)
  }

  @Test func aCallersCookiesJoinTheJarsInOneLineAndDoNotStay() async throws {
    #expect(try await sent(set: "a=1", own: "b=2") == "b=2")
    #expect(try await sent(own: "b=2; c=3") == "a=1; b=2; c=3")
    #expect(try await sent() == "a=1")
    let other = try ScriptedServer(address: "127.0.0.2") { _, peer in peer.respond() }
    let redirecting = try ScriptedServer.json(status: 302, headers: ["Location": "\(other.url)"])
    try await Controller(transport: transport).load(raw(at: redirecting.url, headers: ["Cookie": "b=2"]))
    #expect(other.requests.map { $0.headers["Cookie"] } == [nil])
  }

  @Test func anyCookieComesBackAsItWasSet() throws {
    var random = SeededRandom(seed: 13)
    for _ in 0..<100 {
      let cookie = Cookie(
        name: "n\(random.int(0..<99))", value: random.awkwardText(0..<9).filter { $0 != ";" && $0 != " " },
        domain: "a.b.test", includesSubdomains: random.pick([false, true]),
        path: random.pick(["/", "/x/y"]), isSecure: random.pick([false, true]),
        expires: random.pick([nil, Date(timeIntervalSince1970: Date().timeIntervalSince1970.rounded() + 999)])
      )
      transport.removeAllCookies()
      try transport.setCookie(cookie)
      #expect(transport.cookies == [cookie])
    }
  }

  @Test(arguments: [
    ("a", "1\t2", "a.test"), ("a", "1; b=2", "a.test"), ("", "1", "a.test"), ("a", "1", "https://a.test"),
    ("a", "1", "a.test:80"), ("__Secure-a", "1", "a.test"),
  ])
  func aBadCookieIsRefused(name: String, value: String, domain: String) {
    #expect(throws: TransportError.self) {
      try transport.setCookie(Cookie(name: name, value: value, domain: domain))
    }
    #expect(transport.cookies.isEmpty)
  }

  @Test func aValueIsNeverShown() async throws {
    try await sent(set: "id=hushhush")
    #expect(
      try await failure(as: Rejected.self) { try await sent("refuse") }.serverReason == "bad id=REDACTED")
    var dumped = ""
    dump(transport.cookies, to: &dumped)
    #expect(!dumped.contains("hush"))
  }

  @Test func aCallersCookieReplacesTheJarsOfThatName() async throws {
    try await sent(set: "session=jar")
    try await sent(set: "other=1")
    #expect(try await sent(own: "session=mine") == "other=1; session=mine")
  }

  @Test func largeAndManyCookiesAreAllSent() async throws {
    let pairs = (0..<200).map { "c\($0)=" + String(repeating: "x", count: 100) }
    for pair in pairs {
      try transport.setCookie(
        Cookie(name: String(pair.dropLast(101)), value: String(pair.suffix(100)), domain: "127.0.0.1"))
    }
    #expect(try await sent(own: "own=1") == (pairs + ["own=1"]).joined(separator: "; "))
  }

  @Test(arguments: [false, true]) func twoCookieFieldsGoOutAsOne(keepsCookies: Bool) async throws {
    let request = TransportRequest(
      url: try RequestURL(server.url), headers: ["Cookie": "a=1", "cookie": "b=2"],
      options: TransferOptions(keepsCookies: keepsCookies))
    #expect(try await transport.send(request).body.text == "a=1; b=2")
  }

  /// A line that `www.shop.test/a/b` sets over http, and the places that then get it.
  @Test(arguments: [
    ("k=v", ["www.shop.test/a", "www.shop.test/a/c"]),
    ("k=v; Path=/a/", ["www.shop.test/a", "www.shop.test/a/c"]),
    ("k=v; PATH=\"/\"", ["www.shop.test/a", "www.shop.test/a/c", "www.shop.test/ab"]),
    ("k=v; Domain=.Shop.test", ["www.shop.test/a", "www.shop.test/a/c", "api.shop.test/a"]),
    ("k=v; Domain=test", []), ("k=v; Domain=hop.test", []), ("k=v; Domain=other.test", []),
    ("k=v; Secure", []),
    ("k=v; Max-Age=0", []), ("k=v; Expires=Thu, 01-Jan-1970 00:00:00 GMT", []),
    ("k=v; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:01 GMT", ["www.shop.test/a", "www.shop.test/a/c"]),
    ("__Host-k=v; Path=/", []), ("k", []),
  ])
  func aCookieGoesWhereItsAttributesSay(line: String, receivers: [String]) async throws {
    func sent(to place: String, set: String? = nil) async throws -> String {
      let host = String(place.prefix { $0 != "/" })
      return try await Controller(defaultServerUrl: server.url, transport: transport).get(
        RequestPath(url: String(place.dropFirst(host.count))), query: set.map { ["set": $0] } ?? [:],
        headers: ["Host": host])
    }
    _ = try await sent(to: "www.shop.test/a/b", set: line)
    var found: [String] = []
    for place in [
      "www.shop.test/a", "www.shop.test/a/c", "www.shop.test/ab", "api.shop.test/a", "other.test/a",
    ]
    where try await sent(to: place) != "" { found.append(place) }
    #expect(found == receivers)
  }

  @Test func anyLineIsTakenOrDroppedAndNeverSplitsTheHeader() async throws {
    var random = SeededRandom(seed: 24)
    let pieces = ["a=b", ";", "Path=", "Domain=", "Max-Age=", "Expires=", "1e999", "-1", "/", ".", "\"", " "]
    for _ in 0..<300 {
      try await sent(
        set: (0..<random.int(1..<8)).map { _ in random.pick(pieces + [random.awkwardText()]) }.joined())
    }
    let expected = transport.cookies.filter { $0.path == "/" }.map { "\($0.name)=\($0.value)" }
    #expect(expected.count > 20)
    #expect(try await sent() == expected.joined(separator: "; "))
  }

  @Test func aFullDomainDropsItsOwnOldestCookies() throws {
    let value = String(repeating: "x", count: 60_000)
    try transport.setCookie(Cookie(name: "session", value: "1", domain: "b.test"))
    for index in 0..<400 {
      try transport.setCookie(Cookie(name: "c\(index)", value: value, domain: "a.test"))
    }
    let names = transport.cookies.map(\.name)
    #expect((15...18).contains(names.count))
    #expect(names == ["session"] + (401 - names.count..<400).map { "c\($0)" })
    for index in 0..<400 {
      try transport.setCookie(Cookie(name: "c", value: value, domain: "h\(index).test"))
    }
    #expect((250...280).contains(transport.cookies.count))
    #expect(throws: TransportError.self) {
      try transport.setCookie(Cookie(name: "c", value: value + value, domain: "a.test"))
    }
  }

  @Test(arguments: [("Path=\"/\"", nil), ("Path=/", "api.test")] as [(String, String?)])
  func theCacheAndAWebSocketSeeTheCookiesThatGoOut(attribute: String, host: String?) async throws {
    let server = try ScriptedServer { request, peer in
      guard request.headers["Upgrade"] == nil else {
        peer.acceptWebSocket(request)
        return peer.close()
      }
      let headers: HeaderFields =
        request.query("user").map { ["Set-Cookie": "user=\($0); \(attribute)"] } ?? [
          "Cache-Control": "max-age=60"
        ]
      peer.respond(200, headers, body: (request.headers["Cookie"] ?? "").bytes)
    }
    let api = try EndpointClient(
      baseURL: "\(server.url)", headers: host.map { ["Host": $0] } ?? [:],
      transport: CurlTransport(options: .init(keepsCookies: true), cache: .memory(maxBytes: 1 << 20)))
    for user in ["alice", "bob"] {
      try await api.post("session/new?user=\(user)")
      #expect(try await api.get("me") == "user=\(user)")
    }
    _ = try await api.webSocket("feed")
    #expect(server.requests.last?.headers["Cookie"] == "user=bob")
  }

  @Test func aRequestThatWaitedSendsTheNewCookieAndIsNotCachedUnderTheOld() async throws {
    let gate = DispatchSemaphore(value: 0)
    let server = try ScriptedServer { request, peer in
      if request.target == "/hold" { gate.wait() }
      peer.respond(200, ["Cache-Control": "max-age=60"], body: (request.headers["Cookie"] ?? "").bytes)
    }
    let transport = CurlTransport(
      options: .init(keepsCookies: true), cache: .memory(maxBytes: 1 << 20), maxConnectionsPerHost: 1)
    let api = Controller(defaultServerUrl: server.url, transport: transport)
    func logIn(_ user: String) throws {
      try transport.setCookie(Cookie(name: "user", value: user, domain: "127.0.0.1"))
    }
    try logIn("alice")
    async let held: Void = api.post("hold")
    try await eventually { server.requests.count == 1 }
    async let waited: String = api.get("me")
    try await eventually { transport.statistics.queued == 1 }
    try logIn("bob")
    gate.signal()
    try await held
    #expect(try await waited == "user=bob")
    try logIn("alice")
    #expect(try await api.get("me") == "user=alice")
  }

  @Test func theRightCookiesAreFoundAmongAThousandPaths() async throws {
    let (server, transport) = (
      try ScriptedServer.json(), CurlTransport(options: TransferOptions(keepsCookies: true))
    )
    for path in ["/", "/7/", "/7/a"] + (1...1000).map({ "/\($0)" }) {
      try transport.setCookie(.init(name: "n", value: path, domain: "127.0.0.1", path: path))
    }
    try await Controller(defaultServerUrl: server.url, transport: transport).load(raw("7/a"))
    #expect(server.requests.first?.headers["Cookie"] == "n=/7/a; n=/7/; n=/7; n=/")
  }
}
