import Endpoint
import TestSupport
import TestTraits
import Testing

/// What the OpenAPI trait passes on.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct GeneratedClientTests {
  let listener = Listener()

  func send(
    to url: URL, _ method: String = "GET", _ target: String = "/a", accept: String = "application/json",
    body: RequestBody? = nil
  ) async throws -> GeneratedClientBridge.Reply {
    let transport = CurlTransport().observed(by: listener).retrying(RetryPolicy(initialDelay: .zero))
    return try await GeneratedClientBridge(transport: transport, options: TransferOptions()).send(
      method, baseURL: url, target: target, headers: ["Accept": accept], body: body, operation: "putPet")
  }

  @Test(arguments: [10, 300_000]) func aBodyThatCanBeReadAgainIsRetried(size: Int) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.number == 1 ? 503 : 200, json: "{}")
    }
    let bytes = SeededRandom.bytes(size)
    let body = try await GeneratedClientBridge.body(
      TransportBody(bytes), length: Int64(size), isRepeatable: true)
    let reply = try await send(to: server.url / "v1", "PUT", "/pets/a%2Fb?tag=x%20y", body: body)
    #expect(try await reply.body?.all() == ["{}".bytes])
    #expect(reply.length == 2)
    #expect(server.requests.map(\.body) == [bytes, bytes])
    #expect(server.requests.last?.target == "/v1/pets/a%2Fb?tag=x%20y")
    #expect(
      listener.ends.value.allSatisfy { $0.step.spanName == "PUT putPet" && $0.step.destination == .memory })
  }

  @Test(arguments: ["application/jsonl", "application/json;stream=watch"]) func bodiesStreamBothWays(
    type: String
  ) async throws {
    let server = try ScriptedServer(readsBodies: false) { _, peer in
      peer.writeHead()
      while let piece = peer.readSome(), !piece.starts(with: "0\r\n".utf8) { peer.write(piece) }
      peer.writeChunk(Data())
    }
    let (questions, ask) = AsyncStream.makeStream(of: Data.self)
    let reply = try await send(
      to: server.url, "POST", accept: type,
      body: GeneratedClientBridge.body(questions, length: nil, isRepeatable: false))
    var answers = try #require(reply.body).makeAsyncIterator()
    for word in ["one", "two"] {
      ask.yield(word.bytes)
      #expect(try await answers.next() == word.bytes)
    }
    ask.finish()
    #expect(try await answers.next() == nil)
  }

  @Test func theHeadersOfADecodedBodyDescribeIt() async throws {
    let packed = try shell("gzip", input: Data(count: 5000))
    let server = try ScriptedServer { _, peer in peer.respond(200, ["Content-Encoding": "gzip"], body: packed)
    }
    let reply = try await send(to: server.url, accept: "*/*")
    #expect(reply.headers.isEmpty)
    #expect(reply.length == nil)
    #expect(try await reply.body?.all().joined().count == 5000)
  }
}
