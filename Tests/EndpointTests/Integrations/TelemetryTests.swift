import Endpoint
import TestSupport
import TestTraits
import Testing

/// What the Tracing and Metrics traits pass on.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TelemetryTests {
  struct Figures: MetricsSink {
    let all = Shared<[(name: String, labels: [String: String], value: Int64)]>()

    func time(_ name: String, _ labels: Labels, nanoseconds: Int64) {
      record(name, labels, value: nanoseconds)
    }
    func count(_ name: String, _ labels: Labels) { record(name, labels, value: 1) }
    func set(_ name: String, _ labels: Labels, to value: Int) { record(name, labels, value: Int64(value)) }
    func record(_ name: String, _ labels: Labels, value: Int64) {
      all.append((name, Dictionary(uniqueKeysWithValues: labels), value))
    }

    func values(_ name: String) -> [Int64] {
      all.value.filter { $0.name == "http.client." + name }.map(\.value)
    }
    func labels(_ name: String, _ label: String) -> [String?] {
      all.value.filter { $0.name == "http.client." + name }.map { $0.labels[label] }
    }
  }

  func flaky() throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      peer.respond(request.number == 1 ? 503 : request.target == "/gone" ? 404 : 200, body: "12345".bytes)
    }
  }

  @Test func hopsAreDescribedByTheConventions() async throws {
    let (server, listener) = (try flaky(), Listener())
    let api = try EndpointClient(
      baseURL: "http://u:p@127.0.0.1:\(server.port)",
      transport: CurlTransport().observed(by: listener).retrying(RetryPolicy(initialDelay: .zero)))
    try await api.get("plans/\(7)", query: ["sig": "x"])
    _ =
      try? await api.send(
        RequestMethod(rawValue: "PURGE"), RequestPath(url: "\(try ScriptedServer.deadURL())"),
        options: .init(maxRedirects: -1)) as EndpointResponse<Data>
    try await api.stream("plans").cancel()
    try await eventually { listener.ends.value.count { $0.step.kind == .hop } == 4 }
    let hops = listener.ends.value.filter { $0.step.kind == .hop }
    #expect(hops.map(\.step.spanName) == ["GET /plans/{}", "GET /plans/{}", "HTTP", "GET /plans"])
    #expect(hops.map(\.outcome.errorType) == ["503", nil, "invalidRequest", nil])
    #expect(hops.map { $0.outcome.errorText != nil } == [false, false, true, false])
    #expect(
      hops[1].step.startAttributes == [
        "http.request.method": .text("GET"), "server.address": .text("127.0.0.1"),
        "server.port": .number(Int64(server.port)),
        "url.full": .text("\(server.url)/plans/7?sig=REDACTED"), "url.template": .text("/plans/{}"),
        "http.request.resend_count": .number(1),
      ])
    #expect(
      hops[0].outcome.endAttributes == [
        "http.response.status_code": .number(503), "error.type": .text("503"),
        "network.peer.address": .text("127.0.0.1"), "network.protocol.version": .text("1.1"),
      ])
    #expect(hops[2].step.startAttributes["http.request.method"] == .text("_OTHER"))
    #expect(hops[2].step.startAttributes["http.request.method_original"] == .text("PURGE"))
  }

  @Test func figuresCoverDurationsSizesConnectionsAndRetries() async throws {
    let (server, figures) = (try flaky(), Figures())
    let api = try EndpointClient(
      baseURL: "\(server.url)",
      transport: CurlTransport().observed(by: MetricsRecorder(sink: figures)).retrying(
        RetryPolicy(initialDelay: .zero)))
    try await api.put("plans/\(7)", json: [1])
    try? await api.get("gone") as Void
    _ = try await api.send(.get, "gone", statusCodes: [404]) as EndpointResponse<Data>
    #expect(figures.labels("request.duration", "error.type") == ["503", "", "404", "404"])
    #expect(figures.labels("load.duration", "error.type") == ["", "404", ""])
    #expect(figures.labels("load.duration", "url.template") == ["/plans/{}", "/gone", "/gone"])
    #expect(figures.values("active_requests") == [1, 0, 1, 0, 1, 0, 1, 0])
    #expect(figures.values("request.body.size") == [3, 3, 0, 0])
    #expect(figures.values("response.body.size") == [5, 5, 5, 5])
    #expect(figures.values("retries") == [1])
    #expect(figures.labels("connection.uses", "reused") == ["false", "true", "true", "true"])
    #expect(figures.values("connect.duration").map { $0 > 0 } == [true])
  }

  @Test func labelsStayBounded() async throws {
    struct Canned: HTTPTransport {
      func send(_ request: TransportRequest) async throws -> TransportResponse {
        TransportResponse(statusCode: 600 + request.url.origin.port % 400)
      }
    }
    let figures = Figures()
    let api = EndpointClient(transport: Canned().observed(by: MetricsRecorder(sink: figures)))
    for number in 1...1500 {
      _ =
        try? await api.send(
          RequestMethod(rawValue: "M\(number)"),
          RequestPath(stringLiteral: "http://h\(number):\(number)/r\(number)")) as EndpointResponse<Data>
    }
    let counts = [
      "server.address", "url.template", "http.request.method", "http.response.status_code", "error.type",
    ].map { Set(figures.labels("load.duration", $0)).count }
    #expect(counts == [101, 501, 1, 1, 1])
  }

  @Test func activeRequestsAreCountedAcrossRoutes() async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead()
      peer.hang()
    }
    let figures = Figures()
    let api = try EndpointClient(
      baseURL: "\(server.url)", transport: CurlTransport().observed(by: MetricsRecorder(sink: figures)))
    let streams = [try await api.stream("a"), try await api.stream("b"), try await api.stream("c")]
    streams[0].cancel()
    try await eventually { figures.values("active_requests") == [1, 2, 3, 2] }
    withExtendedLifetime(streams) {}
  }
}
