import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct CookieTests {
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
}
