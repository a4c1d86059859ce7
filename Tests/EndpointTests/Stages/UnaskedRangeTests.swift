import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct UnaskedRangeTests {
  func serving(_ headers: HeaderFields) throws -> ScriptedServer {
    try ScriptedServer { _, peer in peer.respond(206, headers, body: "abc".bytes) }
  }

  @Test(arguments: Way.allCases) func aRangeThatIsTheWholeIsAccepted(way: Way) async throws {
    let server = try serving(["Content-Range": "bytes 0-2/3"])
    #expect(try await way.load(by: client(server.url)).text == "abc")
  }

  @Test(arguments: Way.allCases, ["bytes 0-2/4", "bytes 1-3/4", "bytes 0-2/*", "bytes 0-3/4", "bytes junk"])
  func aPartIsAnError(way: Way, range: String) async throws {
    let server = try serving(["Content-Range": range])
    #expect(
      try await failure { try await way.load(by: client(server.url)) }.description.contains("(206), unasked"))
  }

  @Test func aWholeRangeThatEndsEarlyIsNotCommitted() async throws {
    let server = try ScriptedServer.replying("HTTP/1.1 206 Part\r\nContent-Range: bytes 0-3/4\r\n\r\nabc")
    for way in [Way.memory, .file] { _ = try await failure { try await way.load(by: client(server.url)) } }
  }

  @Test func aPartThatWasAskedForOrARangeOfItemsIsAccepted() async throws {
    let part = try serving(["Content-Range": "bytes 0-2/9"])
    for name in ["Range", "x-ms-range"] {
      #expect(try await client(part.url).get("", headers: [name: "bytes=0-2"]) == "abc")
    }
    let listing = try serving(["Content-Range": "0-24/3573"])
    #expect(try await client(listing.url).get("") == "abc")
  }
}
