import Endpoint
import TestSupport
import TestTraits
import Testing

/// A server may answer in full without reading the request's body (RFC 9113 §8.1).
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct EarlyAnswerTests {
  @Test(arguments: [(200, "close"), (413, "keep-alive")]) func anAnswerStandsIfItDeclinesTheRest(
    status: Int, connection: String
  ) async throws {
    let server = try ScriptedServer(readsBodies: false) { _, peer in
      peer.respond(status, ["Connection": connection], body: "enough".bytes)
      peer.freeze()
    }
    let controller = client(server.url, .init(timeouts: Timeouts(idle: .milliseconds(400))))
    let response: EndpointResponse<String> = try await controller.send(
      .put, "", body: .data(Data(count: 40 << 20)), statusCodes: [status])
    #expect(response.payload == "enough")
  }

  @Test func anUploadGoesOnForAServerThatAnswersFirstAndThenReads() async throws {
    let received = Shared(0)
    let server = try ScriptedServer(readsBodies: false) { request, peer in
      peer.respond(204)
      peer.pause(0.1)
      received.value = peer.readBody(of: request)?.count ?? -1
    }
    try await client(server.url).put("", body: .data(Data(count: 40 << 20)))
    try await eventually { received.value == 40 << 20 }
  }

  @Test(arguments: [false, true]) func anAnswerStandsWhenTheServerClosesAtOnce(isChunked: Bool) async throws {
    let server = try ScriptedServer(readsBodies: false) { _, peer in
      let rest =
        isChunked
        ? "Transfer-Encoding: chunked\r\n\r\n1\r\nn\r\n1;a\r\no\r\n0\r\n\r\n" : "Content-Length: 2\r\n\r\nno"
      peer.write("HTTP/1.1 413 Too Large\r\nConnection: close\r\n" + rest)
      peer.close()
    }
    let controller = client(server.url)
    let post = Data(count: 8 << 20)
    for _ in 0..<60 {
      let error = try await failure(as: Rejected.self) {
        try await controller.load(raw(method: .post, body: post))
      }
      #expect(error.statusCode == 413)
      #expect(error.body.text == "no")
    }
  }

  /// A source that gives a little and then nothing more.
  static var quietSource: RequestBody { .stream(AsyncStream<Data> { $0.yield(Data(count: 100)) }) }

  @Test func aCloseThatTheCallerAskedForDeclinesNothing() async throws {
    let server = try ScriptedServer(readsBodies: false) { _, peer in
      peer.respond(200, ["Connection": "close"], body: "ok".bytes)
      peer.freeze()
    }
    try await expectFailure(
      .interrupted,
      raw(at: server.url, method: .put, headers: ["Connection": "close"], body: Data(count: 40 << 20)))
  }
}
