import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct WebSocketOpeningTests {
  @Test func theRequestIsThatOfTheRFC() async throws {
    let server = try ScriptedServer { request, peer in
      peer.write("HTTP/1.1 100 Continue\r\n\r\n")
      peer.acceptWebSocket(
        request, ["Upgrade": "WebSocket", "Connection": "keep-alive, upgrade"],
        then: ServerFrame.text("early"))
      peer.readUntilClose()
    }
    let api = try Controller(
      baseURL: "http://u:p@127.0.0.1:\(server.port)/v1", headers: ["X-Key": "k"], transport: CurlTransport())
    let socket = try await api.webSocket("a/\("b c")", subprotocols: ["x", "y", "x"], query: ["q": "1"])
    #expect(try await socket.receive() == .text("early") && socket.subprotocol == nil)
    let request = server.requests[0]
    #expect(request.head.hasPrefix("GET /v1/a/b%20c?q=1 HTTP/1.1\r\nHost: 127.0.0.1:\(server.port)\r\n"))
    let expected = [
      "Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13",
      "Sec-WebSocket-Protocol": "x, y",
      "X-Key": "k", "Authorization": "Basic dTpw",
    ]
    for (name, value) in expected { #expect(request.headers[name] == value) }
    #expect(Data(base64Encoded: request.headers["Sec-WebSocket-Key"] ?? "")?.count == 16)
  }

  @Test func tokensAndRetriesWorkAndEachTryHasItsOwnKey() async throws {
    let server = try ScriptedServer { request, peer in
      if request.number == 1 { return peer.respond(503) }
      guard request.headers["Authorization"] == "Bearer t2" else { return peer.respond(401) }
      peer.acceptWebSocket(request, then: ServerFrame.text("in"))
      peer.readUntilClose()
    }
    let count = Shared(0)
    let transport = CurlTransport().retrying().authorizing(
      origin: URL(string: "ws://127.0.0.1:\(server.port)")!
    ) {
      AccessToken("t\(count.increment())")
    }
    let socket = try await Controller(defaultServerUrl: server.url, transport: transport).webSocket("")
    #expect(try await socket.receive() == .text("in"))
    #expect(Set(server.requests.map { $0.headers["Sec-WebSocket-Key"] }).count == 3)
  }

  @Test(arguments: [
    "Content-Length: 14\r\n\r\n{\"error\":\"no\"}", "\r\n{\"error\":\"no\"}",
    "Transfer-Encoding: chunked\r\n\r\n4;a\r\n{\"er\r\nA\r\nror\":\"no\"}\r\n0\r\n\r\n",
  ]) func aRefusalIsAResponseErrorWithItsEvent(rest: String) async throws {
    let server = try ScriptedServer { _, peer in
      for byte in ("HTTP/1.1 401 No\r\nContent-Type: application/json\r\n" + rest).utf8 {
        peer.write(Data([byte]))
      }
      if rest.hasPrefix("\r\n") { peer.close() }
    }
    let controller = client(server.url)
    let recorder = EventRecorder(controller)
    let error = try await failure(as: Rejected.self) { try await controller.webSocket("") }
    #expect(error.statusCode == 401 && error.serverError?.error == "no" && recorder.kinds == [.unauthorized])
    try await eventually { server.openCount == 0 }
  }

  @Test func aRefusalThatNeverEndsStands() async throws {
    let server = try ScriptedServer { request, peer in
      peer.write("HTTP/1.1 200 OK\r\n\r\nstart")
      while request.target == "/flood" && peer.write(Data(count: 1 << 16)) {}
      peer.hang()
    }
    let quiet = try await failure(as: Rejected.self) { try await client(server.url).webSocket("") }
    #expect(
      quiet.body.text == "start" && quiet.description.contains("passes the Upgrade and Connection headers on")
    )
    #expect(
      try await failure(as: Rejected.self) { try await client(server.url).webSocket("flood") }.body.count == 1
        << 20)
  }

  @Test(arguments: [
    ("Upgrade", "h2c"), ("Connection", "close"), ("Sec-WebSocket-Accept", "AAAA"),
    ("Sec-WebSocket-Protocol", "b"),
    ("Sec-WebSocket-Protocol", "a, a"), ("Sec-WebSocket-Extensions", "x-zip"),
    ("Sec-WebSocket-Extensions", "permessage-deflate; server_max_window_bits=7"),
  ]) func aWrong101IsRefused(name: String, value: String) async throws {
    let server = try ScriptedServer.webSocket([name: value]) { $0.hang() }
    let error = try await failure { try await client(server.url).webSocket("", subprotocols: ["a"]) }
    #expect(error.kind == .invalidResponse && error.description.contains("the server's 101"))
    try await eventually { server.openCount == 0 }
  }

  @Test func badArgumentsNeverLeave() async throws {
    let server = try ScriptedServer.silent()
    let controller = client(server.url)
    let calls: [@Sendable () async throws -> any Sendable] = [
      { try await controller.webSocket("", subprotocols: ["a b"]) },
      { try await controller.webSocket("", headers: ["Sec-WebSocket-Extensions": "x"]) },
      { try await controller.webSocket("", headers: ["A": "b\r\nC: d"]) },
      { try await controller.webSocket("", headers: ["Content-Length": "3"]) },
      { try await controller.webSocket("", settings: .init(maxMessageBytes: -1)) },
      { try await controller.webSocket("", settings: .init(maxFrameBytes: 0)) },
      { try await controller.webSocket("", settings: .init(pingInterval: .zero)) },
      { try await controller.upgrade("", to: "a b") },
      {
        try await controller.upgrade(
          "", to: "tcp", method: .post, body: .file(URL(fileURLWithPath: "/etc/hostname")))
      },
    ]
    for call in calls { #expect(try await failure { try await call() }.kind == .invalidRequest) }
    #expect(server.connectionCount == 0)
  }

  @Test func anotherOriginGetsNoCredentials() async throws {
    let other = try ScriptedServer.webSocket { $0.readUntilClose() }
    let first = try ScriptedServer { _, peer in
      peer.respond(307, ["Location": "ws://127.0.0.1:\(other.port)/"])
    }
    await
      (try client(first.url).webSocket(
        "", subprotocols: ["token.abc"], headers: ["Authorization": "Bearer abc"])).close()
    #expect(!other.requests[0].head.contains("abc"))
  }

  @Test func theJarTakesPart() async throws {
    let server = try ScriptedServer { request, peer in
      guard request.headers["Upgrade"] != nil else {
        return peer.respond(200, ["Set-Cookie": "session=1; Path=/"])
      }
      peer.acceptWebSocket(request, ["Set-Cookie": "sticky=2; path=/; Max-Age=60"])
      peer.readUntilClose()
      peer.close()
    }
    let transport = CurlTransport(options: TransferOptions().with { $0.keepsCookies = true })
    try transport.setCookie(.init(name: "elsewhere", value: "3", domain: "127.0.0.1", path: "/fe"))
    try transport.setCookie(.init(name: "foreign", value: "4", domain: "example.test"))
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    try await controller.load(raw())
    await (try controller.webSocket("feed", headers: ["Cookie": "own=5"])).close()
    try await controller.load(raw())
    #expect(server.requests[1].headers.values(for: "Cookie") == ["session=1; own=5"])
    #expect(server.requests[2].headers["Cookie"]?.contains("sticky=2") == true)
  }

  @Test func theTraceShowsTheOpeningAndHidesSecrets() async throws {
    let log = Shared<[LogEntry]>()
    let server = try ScriptedServer.webSocket { peer in
      peer.write(ServerFrame.close(4003, "s3cr3t-t0ken is revoked"))
      peer.readUntilClose()
    }
    let transport = CurlTransport(
      options: TransferOptions().with { $0.trace = TraceOptions() }, log: log.append)
    let socket = try await Controller(defaultServerUrl: server.url, transport: transport).webSocket(
      "", subprotocols: ["s3cr3t-t0ken"], headers: ["Authorization": "Bearer s3cr3t-t0ken"])
    let error = try await failure { try await socket.receive() }
    let text = log.value.map(\.message).joined(separator: "\n") + "\(error)"
    #expect(
      ["Upgrade: websocket", "HTTP/1.1 101", "connected to", "is revoked"].allSatisfy(text.contains),
      "\(text)")
    #expect(!text.contains("s3cr3t"))
  }

  @Test func a101ThatADecoratorDropsIsClosed() async throws {
    struct Rebuilding: TransportDecorator {
      let base: any HTTPTransport
      func send(_ request: TransportRequest) async throws -> TransportResponse {
        TransportResponse(statusCode: try await base.send(request).statusCode)
      }
    }
    let server = try ScriptedServer.webSocket { $0.hang() }
    let controller = Controller(defaultServerUrl: server.url, transport: Rebuilding(base: CurlTransport()))
    #expect(
      try await failure { try await controller.webSocket("") }.description.contains("without its connection"))
    try await eventually { server.openCount == 0 }
  }

  @Test func openingCanBeCancelled() async throws {
    let server = try ScriptedServer.silent()
    let opening = Task { try await client(server.url).webSocket("") }
    try await eventually { server.requests.count == 1 }
    opening.cancel()
    #expect(try await failure { try await opening.value }.kind == .cancelled)
    try await eventually { server.openCount == 0 }
  }
}
