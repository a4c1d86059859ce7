import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct URLTests {
  @Test(arguments: [
    ("HTTP://Example.TEST:80", "http://example.test/"), ("https://h:443?a#b", "https://h/?a"),
    ("http://u:p@h:81/a b/é", "http://h:81/a%20b/%C3%A9"),
    ("http://[FD00::1]:8/", "http://[fd00::1]:8/"), ("http://bücher.test/", "http://xn--bcher-kva.test/"),
    ("http://h:/%zz", "http://h/%zz"),
  ])
  func spellingsOfOneURLAgree(text: String, expected: String) throws {
    #expect(try RequestURL(text).absoluteString == expected)
  }

  @Test(arguments: [
    "", "http", "http:/h", "http://", "http://:1", "http://h:0", "http://h:1x", "http://[::1", "http://[h]",
    "http://a%41", "ws://h",
  ])
  func malformedURLsAreRefused(text: String) { #expect(throws: TransportError.self) { try RequestURL(text) } }

  /// The examples of RFC 3986 §5.4.
  @Test(arguments: [
    ("g", "/b/c/g"), ("./g", "/b/c/g"), ("g/", "/b/c/g/"), ("/g", "/g"), ("?y", "/b/c/d;p?y"),
    ("g?y#s", "/b/c/g?y"), ("#s", "/b/c/d;p?q"),
    ("", "/b/c/d;p?q"), (".", "/b/c/"), ("..", "/b/"), ("../..", "/"), ("../../../g", "/g"),
    ("g..", "/b/c/g.."), ("g;x=1/../y", "/b/c/y"),
    ("g?y/../x", "/b/c/g?y/../x"),
  ])
  func referencesResolve(reference: String, target: String) throws {
    #expect(try RequestURL("http://a/b/c/d;p?q").resolving(reference).absoluteString == "http://a" + target)
  }

  @Test func whateverParsesIsStableAndCanGoOnTheWire() throws {
    var random = SeededRandom(seed: 13)
    let base = try RequestURL("https://a/b/c?q")
    var parsed = 0
    for _ in 0..<3000 {
      guard let url = try? base.resolving(random.pick(["", "/", "//", "http://"]) + random.awkwardText())
      else { continue }
      parsed += 1
      #expect(try RequestURL(url.absoluteString).absoluteString == url.absoluteString)
      #expect(url.absoluteString.utf8.allSatisfy { (0x21...0x7E).contains($0) && $0 != 0x23 })
    }
    #expect(parsed > 1000)
  }

  @Test(arguments: ["fd00:10:96::1:443", "::1:6443", "::1", "2001:db8:0:0:0:0:0:1:443", "FD00::A:65535"])
  func anIPv6AddressWithoutBracketsIsNamed(authority: String) async throws {
    let error = try await failure { try EndpointClient(baseURL: "https://\(authority)/api") }
    #expect(error.description.contains("needs brackets"))
  }
}
