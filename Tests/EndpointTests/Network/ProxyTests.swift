import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ProxyTests {
  func chosen(_ url: String, _ environment: [String: String]) throws -> String? {
    try ProxyEnvironment(environment).proxy(for: try RequestURL(url).origin).map {
      "\($0.scheme) \($0.origin.host) \($0.origin.port)"
    }
  }

  @Test func theVariablesAreReadInEitherCase() throws {
    #expect(try chosen("http://a.test", ["HTTP_PROXY": "p.test:1"]) == "http p.test 1")
    #expect(try chosen("http://a.test", ["HTTP_PROXY": "p.test:1", "REQUEST_METHOD": "GET"]) == nil)
    #expect(
      try chosen("https://a.test", ["http_proxy": "p.test:1", "ALL_PROXY": "SOCKS5H://s.test/"])
        == "socks5h s.test 1080")
    #expect(
      try chosen("https://a.test", ["https_proxy": "", "HTTPS_PROXY": " https://[::1]:2 "]) == "https ::1 2")
    for local in ["localhost", "127.9.9.9", "[::1]", "0x7f.1"] {
      #expect(try chosen("http://\(local)", ["http_proxy": "p.test"]) == nil)
    }
    #expect(throws: TransportError.self) { try chosen("http://a.test", ["http_proxy": "gopher://p.test"]) }
  }

  @Test(arguments: [
    ("*", "a.test", true), ("b.test, A.test", "x.a.test", true), (".a.test", "a.test", true),
    ("*.a.test", "x.a.test.", true),
    ("a.test", "ba.test", false), ("a.test:81", "a.test", false), ("a.test:80", "a.test", true),
    ("10.0.0.0/8", "10.1.2.3", true),
    ("10.0.0.0/8", "11.1.2.3", false), ("0.1", "10.0.0.1", false), ("fd00::/8", "[fd00::1]", true),
    ("[fd00::1]:80", "[fd00::1]", true),
    (".", "a.test", false), ("172.17.*", "172.17.0.2", true), ("10.*.*.*:80", "10.1.2.3", true),
    ("172.17.*", "172.170.0.2", false), ("172.17.*", "172.17.a.test", false), ("fd00:*", "[fd00::2]", true),
    ("db-*.test", "db-1.test", true), ("*svc", "a.svc", true), ("db-*.test", "a.test", false),
    ("http://a.test/", "a.test", true), (".corp.*", "a.corp.test", true), ("[fd00::*]:80", "[fd00::1]", true),
    ("a.*.test", "a.b.test.", true), ("*.*", "a.test", true),
  ])
  func noProxyMatchesAsPeopleExpect(list: String, host: String, bypasses: Bool) throws {
    #expect((try chosen("http://\(host)", ["http_proxy": "p.test", "NO_PROXY": list]) == nil) == bypasses)
  }
}
