import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct GzipTests {
  @Test(arguments: ["data", "empty", "file", "stream", "multipart", "twice"]) func aGzippedBodyArrivesWhole(
    kind: String
  ) async throws {
    let plain = kind == "empty" ? Data() : DecodingTests.text + SeededRandom.bytes(300_000)
    let file = try Fixtures.newFolder() / "f"
    try plain.write(to: file)
    let body: RequestBody =
      switch kind {
      case "file": .file(file)
      case "stream": .stream(chunks([plain.prefix(5), plain.dropFirst(5)]), length: Int64(plain.count))
      case "multipart": .multipart([.file("f", file)])
      case "twice": .data(plain).gzipped()
      default: .data(plain)
      }
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number == 1 && kind != "stream" ? 307 : 200, ["Location": "/"])
    }
    try await client(server.url).load(raw(method: .post, upload: body.gzipped()))
    for request in server.requests {
      let arrived = try shell("gunzip", input: request.body)
      #expect(request.headers["Content-Encoding"] == "gzip")
      #expect(kind == "multipart" ? arrived.range(of: plain) != nil : arrived == plain)
      #expect(request.body.count < plain.count || plain.isEmpty)
    }
  }

  @Test func anyBytesComeBackFromGzip() throws {
    var random = SeededRandom(seed: 13)
    for _ in 0..<20 {
      let plain = random.pick([
        Data(count: random.int(0..<300_000)), SeededRandom.bytes(random.pick([1, 65_518, 65_536, 200_000])),
      ])
      #expect(try shell("gunzip", input: #require(RequestBody.data(plain).gzipped().data)) == plain)
    }
  }

  @Test func theHeaderFollowsTheBody() throws {
    var request = TransportRequest(
      method: .post, url: try RequestURL("http://a.test"), body: .json(["a": 1]).gzipped())
    #expect(request.headers == ["Content-Type": "application/json", "Content-Encoding": "gzip"])
    request.body = .data(Data())
    #expect(request.headers["Content-Encoding"] == nil)
  }

  @Test func whatCannotBeSentIsRefused() async throws {
    let server = try ScriptedServer.json()
    for body in [RequestBody.json([Double.nan]).gzipped(), .multipart([.part("p", .data(Data()).gzipped())])]
    {
      try await expectFailure(.invalidRequest, raw(at: server.url, method: .post, upload: body))
    }
    #expect(server.connectionCount == 0)
  }
}
