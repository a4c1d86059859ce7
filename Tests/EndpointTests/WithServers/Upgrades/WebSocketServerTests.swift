import Endpoint
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// Against python3-websockets, by each way that a request can take.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct WebSocketServerTests {
  enum Way: CaseIterable {
    case direct, nginx, tls, tls12, unixSocket, proxy, proxyAndTLS, secureProxy, secureProxyAndTLS, socks

    var server: RealServer {
      switch self {
      case .direct, .proxy, .secureProxy: .webSocket
      case .nginx, .unixSocket: .plain
      default: .secure
      }
    }

    var options: TransferOptions {
      func proxy(_ scheme: String, _ server: RealServer, _ password: String = "sesame") -> ProxyOptions {
        .url(
          URL(string: "\(scheme)://127.0.0.1:\(server.port)")!, username: "agent", password: password,
          trust: .file(Fixtures.tls("ca.pem")))
      }
      return Fixtures.trusting.with {
        switch self {
        case .direct, .nginx, .tls: break
        case .tls12: $0.tls.maximumVersion = .v1_2
        case .unixSocket: $0.unixSocket = Fixtures.folder + "/nginx.sock"
        case .proxy, .proxyAndTLS: $0.proxy = proxy("http", .proxy)
        case .secureProxy, .secureProxyAndTLS: $0.proxy = proxy("https", .secureProxy)
        case .socks: $0.proxy = proxy("socks5", .socks, "open sesame")
        }
      }
    }
  }

  @Test(arguments: Way.allCases, [true, false]) func messagesComeBack(way: Way, compresses: Bool) async throws
  {
    let socket = try await client(way.server.url, way.options).webSocket(
      "socket/", subprotocols: ["other", "echo.v1"], settings: .init(compresses: compresses))
    #expect(socket.subprotocol == "echo.v1")
    #expect((socket.headers["Sec-WebSocket-Extensions"] != nil) == compresses)
    let messages: [WebSocketConnection.Message] = [
      .text(""), .text("héllo 🙂"), .binary(Data()), .text("in pieces"),
      .text(String(repeating: "漢字 ", count: 40_000)),
      .binary(SeededRandom.bytes(3 << 20)), .text(String(repeating: "漢字 ", count: 100)),
    ]
    async let sent: Void = { for message in messages { try await socket.send(message) } }()
    for message in messages { #expect(try await socket.receive() == message) }
    try await sent
    try await socket.close(code: 4000, reason: "done")
    #expect(socket.closeStatus == .init(code: 4000, reason: "done"))
    #expect(try await socket.receive() == nil)
  }

  @Test func mutualTLSAndPinsApply() async throws {
    let controller = client(RealServer.secure.url, Fixtures.trusting)
    let alice = TransferOptions(tls: TLSOptions(identity: Fixtures.identity("alice")))
    let socket = try await controller.webSocket("socket/?mutual=yes", options: alice)
    try await socket.send(.text("?"))
    #expect(try await socket.receive() == .text("CN=alice"))
    let refusal = try await failure(as: Rejected.self) {
      try await controller.webSocket("socket/?mutual=yes")
    }
    #expect(refusal.statusCode == 403 && refusal.serverReason == "no certificate")

    let pinned = TransferOptions().with { $0.tls.pins = [Data(count: 32).base64EncodedString()] }
    #expect(
      try await failure { try await controller.webSocket("socket/", options: pinned) }.tlsFailure == .pin)
    let checks: [(RealServer, TransportError.TLSFailure)] = [
      (.expired, .expired), (.wrongHost, .wrongHost), (.otherAuthority, .untrusted),
      (.strictTLS12, .clientCertificateRefused), (.strictTLS13, .clientCertificateRefused),
    ]
    for (server, expected) in checks {
      let error = try await failure { try await client(server.url, Fixtures.trusting).webSocket("") }
      #expect(error.tlsFailure == expected, "\(error)")
    }
  }

  @Test func aServerThatSpeaksOnlyHTTP2IsNamedAsTheCause() async throws {
    let error = try await failure {
      try await client(RealServer.strictHTTP2.url, Fixtures.trusting).webSocket("")
    }
    #expect(error.kind == .tls)
    #expect(error.message.contains("speaks only HTTP/2"))
  }

  @Test func theSchemeMayBeWSOrWSS() async throws {
    let (plain, secure) = (RealServer.plain.port, RealServer.secure.port)
    let transport = CurlTransport(options: Fixtures.trusting)
    let api = try Controller(baseURL: "WSS://127.0.0.1:\(secure)/socket", transport: transport)
    let paths: [RequestPath] = [
      "", "ws://127.0.0.1:\(plain)/socket/", RequestPath(url: " wss://127.0.0.1:\(secure)/socket/\n"),
      "https://127.0.0.1:\(secure)/redirect?to=wss://127.0.0.1:\(secure)/socket/",
    ]
    for path in paths.dropFirst() + ["a"] {
      let socket = try await api.webSocket(path)
      try await socket.send(json: Plan(id: 7))
      #expect(try await socket.receive(Plan.self) == Plan(id: 7))
    }
  }

  @Test func aMessageThatDoesNotDecodeLeavesTheConnectionOpen() async throws {
    let socket = try await client(RealServer.webSocket.url).webSocket("")
    for text in [#"{"id":"x"}"#, "", #"{"id":2}"#, "leave"] { try await socket.send(.text(text)) }
    #expect(
      try await failure { try await socket.receive(Plan.self) }.description.contains("expected Int at id"))
    #expect(try await failure { try await socket.receive(Plan.self) }.kind == .invalidResponse)
    #expect(try await socket.receive(Plan.self) == Plan(id: 2))
    let error = try await failure { try await socket.receive() }
    #expect(
      error.kind == .interrupted && error.description.hasSuffix("closed the WebSocket with 4001: as asked"))
  }

  @Test func manyTasksSendAtOnce() async throws {
    let socket = try await client(RealServer.secure.url, Fixtures.trusting).webSocket(
      "socket/", settings: .init(maxFrameBytes: 5000))
    async let sent: [Void] = concurrently(40) { task in
      for number in 0..<10 {
        try await socket.send(.binary(Data([UInt8(task), UInt8(number)]) + SeededRandom.bytes(task * 1000)))
      }
    }
    var counts = [Int](repeating: 0, count: 40)
    for _ in 0..<400 {
      guard case .binary(let data) = try await socket.receive() else { throw TestFailure("no message") }
      let task = Int(data[0])
      #expect(Int(data[1]) == counts[task] && data.dropFirst(2) == SeededRandom.bytes(task * 1000))
      counts[task] += 1
    }
    _ = try await sent
  }

  /// Curl takes such a connection for an idle one, and looks for those to close once a second.
  @Test func openSocketsOutliveTheLimitsOfIdleConnections() async throws {
    let options = Fixtures.trusting.with {
      $0.connection = ConnectionOptions(maxIdleTime: .milliseconds(100))
      $0.timeouts = Timeouts(firstByte: .seconds(1), idle: .seconds(1), total: .seconds(1))
    }
    let controller = client(RealServer.secure.url, options)
    let first = try await controller.webSocket("socket/")
    try await first.send(.text("unread"))
    try await pause(2.2)
    await (try controller.webSocket("socket/")).close()
    try await first.send(.text("still here"))
    #expect(try await [first.receive(), first.receive()] == [.text("unread"), .text("still here")])
  }

  @Test func moreSocketsThanDescriptorsComeAndGo() async {
    await #expect(processExitsWith: .success) {
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 128)
      let transport = CurlTransport()
      let controller = Controller(defaultServerUrl: RealServer.plain.url, transport: transport)
      let lasting = try await controller.webSocket("socket/")
      try await concurrently(300) { number in
        let socket = try await controller.webSocket("socket/")
        try await socket.send(.text("\(number)"))
        guard try await socket.receive() == .text("\(number)") else { throw TestFailure("another's message") }
        _ = try await controller.visit()
        if number % 2 == 0 { await socket.close() }
      }
      try await lasting.close(code: 1000)
      try await eventually { transport.statistics.inFlight == 0 }
    }
  }
}
