import Endpoint
import TestSupport
import TestTraits
import Testing

/// Runs the samples of the how-tos against servers that follow each protocol.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HowToTests {
  @Test func basicCredentialsGoWithTheFirstRequest() async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(request.headers["Authorization"] == "Basic b3BzOnB3" ? 200 : 401, json: "[]")
    }
    #expect(try await dashboards(at: "\(server.url)", password: "pw") == [])
    #expect(server.requests.count == 1)
  }

  @Test func aWatchResumesAndListsAgainAfterA410() async throws {
    @Sendable func event(_ type: String, _ version: Int) -> Data {
      #"{"type":"\#(type)","object":{"metadata":{"resourceVersion":"\#(version)"}}}\#n"#.bytes
    }
    let (lists, wasBusy) = (Shared(0), Shared(0))
    let server = try ScriptedServer { request, peer in
      switch request.query("resourceVersion") {
      case nil:
        peer.respond(json: #"{"metadata":{"resourceVersion":"\#(lists.increment() * 10)"},"items":[]}"#)
      case "10":
        peer.writeHead()
        peer.writeChunk(event("ADDED", 11) + event("BOOKMARK", 12) + #"{"type":"DEL"#.bytes)
        peer.close()
      case "12" where wasBusy.increment() == 1: peer.respond(503)
      case "12": peer.respond(body: event("MODIFIED", 13) + #"{"type":"ERROR","object":{"code":410}}"#.bytes)
      case "20": peer.respond(410, json: #"{"code":410}"#)
      default: peer.respond(403)
      }
    }
    var reports: [String] = []
    await #expect(throws: ResponseError<EndpointDefaultServerError>.self) {
      try await watchPods(EndpointClient(baseURL: "\(server.url)"), pause: .zero) { type, _ in
        reports.append(type)
      }
    }
    #expect(reports == ["LIST", "ADDED", "MODIFIED", "LIST", "LIST"])
    #expect(
      server.requests.map { $0.query("resourceVersion") } == [nil, "10", "12", "12", nil, "20", nil, "30"])
  }

  @Test func aCompletionWaitsForItsModelAndIsStreamed() async throws {
    let count = Shared(0)
    let server = try ScriptedServer { _, peer in
      guard count.increment() > 1 else {
        return peer.respond(503, json: #"{"error":{"message":"Loading model"}}"#)
      }
      let deltas = [#"{"role":"assistant"}"#, #"{"content":"Hel"}"#, #"{"content":"lo"}"#]
      let events = deltas.map { #"{"choices":[{"delta":\#($0)}]}"# } + (count.value == 2 ? ["[DONE]"] : [])
      peer.respond(
        200, ["Content-Type": "text/event-stream"], body: events.map { "data: \($0)\n\n" }.joined().bytes)
    }
    let api = try makeModelClient(at: "\(server.url)", key: "k")
    var text = ""
    try await complete("Hi", by: api) { text += $0 }
    #expect(text == "Hello")
    #expect(
      server.requests.last?.body.text
        == #"{"messages":[{"content":"Hi","role":"user"}],"model":"small","stream":true}"#)
    await #expect(throws: CompletionFailed.self) { try await complete("Hi", by: api) { _ in } }
  }

  @Test func aLongPollOutlastsTheClientsLimits() async throws {
    let count = Shared(0)
    let server = try ScriptedServer { _, peer in
      peer.pause(0.1)
      switch count.increment() {
      case 1: peer.respond(200, ["X-Index": "1"], json: "[1]")
      case 2: peer.respond(204)
      case 3: peer.respond(200, ["X-Index": "2"], json: "[2]")
      default: peer.respond(403)
      }
    }
    let hasty = TransferOptions(timeouts: Timeouts(firstByte: .milliseconds(20), total: .milliseconds(20)))
    var jobs: [JSONValue] = []
    await #expect(throws: ResponseError<EndpointDefaultServerError>.self) {
      try await followJobs(EndpointClient(baseURL: "\(server.url)", options: hasty)) { jobs.append($0) }
    }
    #expect(jobs == [[1], [2]])
    #expect(server.requests.map { $0.query("index") } == [nil, "1", "1", "2"])
  }

  @Test func aGRPCCallNeedsItsStatus() async throws {
    func result(endingWith end: @escaping @Sendable (Int) -> Data) async throws -> Data {
      let server = try ScriptedServer.http2 { stream, _, peer in
        peer.write(Frame.ok(stream) + Frame.data(stream, "\0\0\0\0\u{2}hi") + end(stream))
      }
      return try await call("a.B/C", with: "?".bytes, on: makeGRPCClient(at: "\(server.url)"))
    }
    #expect(try await result { Frame.trailer($0, "grpc-status", "0") }.text == "hi")
    await #expect(throws: GRPCFailure(status: 5, message: "")) {
      try await result { Frame.trailer($0, "grpc-status", "5") }
    }
    await #expect(throws: (any Error).self) { try await result { Frame.reset($0, .none) } }
  }
}
