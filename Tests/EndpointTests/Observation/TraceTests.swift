import Endpoint
import TestSupport
import TestTraits
import Testing

/// Collects a trace's lines, without their numbers and times.
struct TraceLog {
  let entries = Shared<[LogEntry]>()

  var lines: [String] {
    entries.value.filter { $0.level == .trace }.map {
      $0.message.split(separator: " ", maxSplits: 2).last.map(String.init) ?? ""
    }
  }

  func transport(_ options: TransferOptions = TransferOptions(), _ trace: TraceOptions = TraceOptions())
    -> CurlTransport
  {
    CurlTransport(options: options.with { $0.trace = trace }, log: entries.append)
  }

  /// The starts that are not found, in this order.
  func missing(_ starts: [String]) -> [String] {
    var rest = lines[...]
    return starts.filter { start in
      guard let index = rest.firstIndex(where: { $0.lowercased().hasPrefix(start.lowercased()) }) else {
        return true
      }
      rest = rest[(index + 1)...]
      return false
    }
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TraceTests {
  let log = TraceLog()

  @Test func aTraceShowsEachHopWithWhatHappenedBetween() async throws {
    let server = try ScriptedServer { request, peer in
      switch request.number {
      case 1: peer.respond(503, ["Set-Cookie": "a=hushed1"])
      case 2: peer.respond(302, ["Location": "/b?sig=hushed2"])
      default:
        peer.write(
          "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 Fine\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX-Sum: 7\r\n\r\n"
        )
      }
    }
    let url = URL(string: "http://localhost:\(server.port)")!
    let transport = log.transport(TransferOptions(keepsCookies: true)).authorizing(origin: url) {
      AccessToken("hushed3")
    }
    try await Controller(
      defaultServerUrl: url, transport: transport.retrying(RetryPolicy(initialDelay: .zero))
    ).load(raw("a"))
    #expect(
      log.missing([
        "* GET \(url)/a", "* connecting to 127.0.0.1:\(server.port)", "* connected to 127.0.0.1 from port",
        "> GET /a HTTP/1.1",
        "> Host: localhost:\(server.port)", "> Authorization: Bearer REDACTED", "< HTTP/1.1 503 Scripted",
        "< Set-Cookie: REDACTED", "* ended after",
        "* retrying in 0 ms", "* GET \(url)/a (attempt 2)", "* reusing the connection", "> Cookie: REDACTED",
        "< Location: \(url)/b?sig=REDACTED",
        "> GET /b?sig=REDACTED HTTP/1.1", "< HTTP/1.1 103 Hints", "< HTTP/1.1 200 Fine", "< X-Sum: REDACTED",
        "* ended after",
      ]) == [], "\(log.lines)")
    let sentNames = log.lines.filter { $0.hasPrefix("> ") }.map {
      $0.dropFirst(2).prefix { $0 != ":" && $0 != " " }
    }
    #expect(sentNames == server.requests.flatMap { ["GET"] + $0.headers.map { $0.name[...] } })
    #expect(
      Set(log.entries.value.filter { $0.level == .trace }.map { $0.message.prefix { $0 != " " } }).count == 1)
  }

  @Test func aHopThatHangsIsSeenWhileItDoes() async throws {
    let server = try ScriptedServer.silent()
    let load = Task { try await Controller(transport: log.transport()).load(raw(at: server.url)) }
    try await eventually { log.missing(["> GET / HTTP/1.1"]).isEmpty }
    load.cancel()
    try await eventually { log.lines.last?.hasSuffix("failed: cancelled") == true }
  }

  @Test func whatIsNamedIsRevealedAndBodiesAreShownMasked() async throws {
    let reply = try shell(
      "gzip",
      input: (#"{"name":"ada","access_token":"hushed1","echo":"hushed2","line":"\#n"}"#
        + String(repeating: "x", count: 9000)).bytes)
    let server = try ScriptedServer { _, peer in
      peer.respond(200, ["Content-Encoding": "gzip", "X-Request-ID": "abcdefg"], body: reply)
    }
    let trace = TraceOptions(revealedHeaders: ["x-request-id"], revealedParameters: ["page"], bodyBytes: 90)
    let api = try EndpointClient(baseURL: "\(server.url)", transport: log.transport(TransferOptions(), trace))
    try await api.post(
      "a", json: ["password": "hushed3"], query: ["page": "2", "q": "x"], headers: ["X-Key": "hushed2"])
    try await api.put("b", body: .multipart([.field("secret", "hushed4")]))
    try await api.put("c", body: .data(Data([0, 1, 2])))
    #expect(
      log.missing([
        "> POST /a?page=2&q=REDACTED", "> X-Key: REDACTED", #"> {"password":"REDACTED"#,
        "< X-Request-ID: abcdefg",
        #"< {"name":"ada","access_token":"REDACTED-1","echo":"REDACTED","line":"\n"}xxx"#, "> --endpoint-",
        "> (a body that is not UTF-8 text)",
      ]) == [], "\(log.lines)")
    #expect(log.lines.filter { $0.count > 140 || $0.contains("hushed1") || $0.contains("hushed3") } == [])
  }

  @Test(arguments: ["in-the-query", "in-the-header"]) func aSecretThatARedirectRepeatsStaysHidden(
    secret: String
  ) async throws {
    let server = try ScriptedServer { request, peer in
      guard request.number > 1 else { return peer.respond(302, ["Location": "/next/\(secret)"]) }
      peer.respond(400, ["Content-Type": "text/plain"], body: "you came from plain-value".bytes)
    }
    let log = TraceLog()
    let api = try Controller(
      baseURL: "\(server.url)", transport: log.transport(TransferOptions(), TraceOptions(bodyBytes: 400)))
    let error = try await failure(as: Rejected.self) {
      try await api.get(
        "first?key=in-the-query&k=plain-value", headers: ["Authorization": "Bearer in-the-header"])
    }
    let shown = (log.entries.value.map(\.message) + ["\(error)"]).joined(separator: "\n")
    #expect(server.requests.last?.target == "/next/\(secret)")
    #expect(shown.contains("you came from REDACTED"))
    #expect(!shown.contains(secret), "\(shown)")
    #expect(error.serverReason == "you came from plain-value")
  }
}
