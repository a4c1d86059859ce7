import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RequestPathTests {
  enum Color: String { case darkRed = "dark-red" }

  let server: ScriptedServer
  let api: EndpointClient

  init() throws {
    server = try ScriptedServer { request, peer in peer.respond(body: request.target.bytes) }
    api = try EndpointClient(baseURL: "\(server.url)/v1", transport: CurlTransport())
  }

  func target(_ path: RequestPath) async throws -> String { try await api.get(path) }

  @Test func literalsGoAsWrittenAndValuesAreEscaped() async throws {
    let text = "a/b?c#d%2F é+&="
    let escaped = "a%2Fb%3Fc%23d%252F%20%C3%A9%2B%26%3D"
    let cases: [(RequestPath, String)] = [
      ("", "/v1"), ("/", "/v1/"), ("//a/b/", "/v1//a/b/"), ("?a=1", "/v1?a=1"),
      ("a%2fb:run;x=[1]", "/v1/a%2fb:run;x=[1]"), ("a b?next=http://c", "/v1/a%20b?next=http://c"),
      ("p/\(text)/q?k=\(text)&k=\("")", "/v1/p/\(escaped)/q?k=\(escaped)&k="),
      ("\(7)/\(Color.darkRed).json", "/v1/7/dark-red.json"),
      ("a/\("...")/\("%2e%2e")", "/v1/a/.../%252e%252e"),
      ("o/\(path: "x y/z?/")", "/v1/o/x%20y/z%3F/"), ("//\(path: "x/y")", "/v1//x/y"),
      ("o\(path: "/x")?p=\(path: "a/b")", "/v1/o/x?p=a%2Fb"), ("go/\("http://x")", "/v1/go/http%3A%2F%2Fx"),
      ("http://127.0.0.1:\(server.port)/\(text)#top", "/\(escaped)"),
      ("HTTP://\("127.0.0.1:\(server.port)")\(path: "/a/b")", "/a/b"),
      ("httpx/\("a\r\nb")", "/v1/httpx/a%0D%0Ab"),
    ]
    for (path, expected) in cases { #expect(try await target(path) == expected) }
  }

  @Test func whatWouldNameAnotherResourceIsRefused() async throws {
    let paths: [RequestPath] = [
      "a/\("")", "\("")", "a/\("")/b", "a/\("")?q=1", "a/\(".")", "a/\("..")/b", "a/.\(".")", "a/%2e\(".")",
      "a/\("..");v=1/b",
      "a/\(".")\(".")", "a/\(path: "")", "a/\(path: "/")", "a/\(path: "x/../y")", "a/\(path: "x//y")",
      "a/\(path: "/x")", "\(path: "/x/y")", "\(server.url)", "\(path: "\(server.url)/a")", "\("http")://a",
      "a/#\(1)", "tags/c#",
      "a%2\("F")", "a\nb", "htp://a/b", "http:/a", "http//a", "http://127.0.0\(".1")/",
      "http://\("127.0.0.1/x")", "http://127.0.0.1/a#\(1)", RequestPath(url: ""), RequestPath(url: "plans/1"),
      RequestPath(url: "//127.0.0.1/a"), RequestPath(url: "http://127.0.0.1:x/"),
    ]
    for (index, path) in paths.enumerated() {
      let error = try await failure { try await api.delete(path) }
      #expect(error.kind == .invalidRequest, "\(index): \(error)")
    }
    #expect(server.connectionCount == 0)
  }

  @Test func anyTextStaysOneSegmentAndOneValue() async throws {
    var random = SeededRandom(seed: 13)
    for _ in 0..<200 {
      let text = random.awkwardText()
      guard text != "." && text != ".." else { continue }
      let pieces = try await target("a/\(text)/b?q=\(text)&r").split { "/?&=".contains($0) }
      #expect(pieces.map(\.removingPercentEncoding) == ["v1", "a", text, "b", "q", text, "r"])
    }
  }

  @Test(arguments: ["/o?f[a]=1&sig=x%2Fy", "/a%2fb/../c|d?x=%zz&y=+&&z={}", "//a?"])
  func aRunTimeURLIsSentUnchanged(expected: String) async throws {
    #expect(try await target(RequestPath(url: " \(server.url)\(expected)#part\r\n")) == expected)
    #expect(try await EndpointClient(baseURL: "\(server.url)\(expected)\n").get("") == expected)
    if !expected.hasPrefix("//") { #expect(try await target(RequestPath(url: expected)) == expected) }
  }

  @Test func theBasesQueryAndCredentialsAreKept() async throws {
    let api = try EndpointClient(baseURL: "http://u:p@127.0.0.1:\(server.port)/v1/?key=a%2Fb")
    #expect(try await api.get("x?b=1", query: ["d": "/", "c": " "]) == "/v1/x?key=a%2Fb&b=1&c=%20&d=%2F")
    #expect(server.requests[0].headers["Authorization"] == "Basic dTpw")
  }

  @Test func theLiteralsGiveTheRoute() async throws {
    let routes = Shared<[String?]>()
    let api = try EndpointClient(baseURL: "\(server.url)/v1", log: { routes.append($0.route) })
    try await api.get("/plans/\(1)/\(path: "a/b")?q=\(2)")
    try await api.get("http://127.0.0.1:\(server.port)/a/\(1)")
    try await api.get(RequestPath(url: "/a"))
    try await api.get("hush", options: .init(hasSecretPath: true))
    #expect(routes.value == ["/v1/plans/{}/{}", "/a/{}", nil, nil])
  }

  @Test func aDateIsRFC3339() async throws {
    let date = Date(timeIntervalSince1970: 1_767_225_600.5)
    #expect(try await target("a?since=\(date)") == "/v1/a?since=2026-01-01T00%3A00%3A00.500Z")
    #expect(
      try await failure { try await target("\(Date(timeIntervalSince1970: 1e12))") }.kind == .invalidRequest)
  }
}
