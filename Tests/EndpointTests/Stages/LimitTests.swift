import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct LimitTests {
  static func endless(status: Int = 200) throws -> ScriptedServer {
    try ScriptedServer { _, peer in
      peer.writeHead(status)
      let chunk = Data(count: 1 << 16)
      while peer.writeChunk(chunk) {}
    }
  }

  @Test func anEndlessBodyStopsAt64MiB() async throws {
    let server = try Self.endless()
    #expect(try await expectFailure(.tooLarge, raw(at: server.url)).description.contains("67108864"))
  }

  @Test func anAnnouncedSizeFailsWithoutReadingIt() async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead(length: 1 << 50)
      peer.write("x")
      peer.hang()
    }
    try await expectFailure(.tooLarge, raw(at: server.url))
  }

  @Test func anErrorKeepsItsFirstMebibyte() async throws {
    let server = try Self.endless(status: 500)
    #expect(
      try await failure(as: Rejected.self) { try await client(server.url).load(raw()) }.body.count == 1 << 20)
  }

  @Test(arguments: ["X-Fill: 0123456789\r\n", "\r\nHTTP/1.1 100 Continue\r\n", "aaaaaaaaaaaaaaaa"])
  func endlessHeadersAreTooLarge(piece: String) async throws {
    let server = try ScriptedServer { _, peer in
      peer.write(piece.contains("100") ? "HTTP/1.1 100 Continue\r\n" : "HTTP/1.1 200 OK\r\nX-First: ")
      while peer.write(String(repeating: piece, count: 100)) {}
    }
    try await expectFailure(.tooLarge, raw(at: server.url))
  }

  @Test func theHeaderLimitCanBeSet() async throws {
    let server = try ScriptedServer.json(headers: ["X-Big": String(repeating: "a", count: 90_000)])
    #expect(try await client(server.url).response(raw()).headers["X-Big"]?.count == 90_000)
    try await expectFailure(.tooLarge, raw(at: server.url, .init(maxHeaderBytes: 1000)))
  }

  @Test func headersPastLibcurlsOwnLimitAreTooLarge() async throws {
    let line = "X-Fill: \(String(repeating: "a", count: 9000))\r\n"
    let server = try ScriptedServer.replying(
      "HTTP/1.1 200 OK\r\n\(String(repeating: line, count: 40))Content-Length: 0\r\n\r\n")
    let error = try await expectFailure(.tooLarge, raw(at: server.url, .init(maxHeaderBytes: 1 << 20)))
    #expect(error.description.contains("307200"))
  }

  /// Work that grew faster than the lines would pass the time limit.
  @Test func a304MayHaveThousandsOfLines() async throws {
    var headers: HeaderFields = ["ETag": "\"1\"", "Cache-Control": "no-cache"]
    for number in 1...4900 { headers.add("Link", "</\(number)>") }
    let api = try CachedServer(.memory, headers)
    _ = try await api.client().ask()
    #expect(try await api.client().ask() == "1 revalidated")
  }

  /// Searching each earlier hop's body anew would take a thousand times as long as searching one.
  @Test func aLargeBodyMayFollowManyRedirects() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number <= 45 ? 307 : 200, ["Location": "/next"])
    }
    let body = try JSONEncoder().encode((1...2000).map { ["name": "item \($0)"] })
    try await client(server.url, TransferOptions(maxRedirects: 45)).load(raw(method: .post, body: body))
    #expect(server.requests.count == 46)
  }
}
