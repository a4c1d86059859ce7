import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct WebSocketClosingTests {
  let frames = Shared<[ClientFrame]>()

  /// Sends these bytes, and notes the client's frames.
  func server(sending bytes: Data = Data(), _ headers: HeaderFields = [:]) throws -> ScriptedServer {
    try .webSocket(headers) { [frames] peer in
      peer.write(bytes)
      peer.readUntilClose(frames.append)
    }
  }

  func closeCode() async throws -> Int? {
    try await eventually("a close frame") { frames.value.last?.opcode == .close }
    return frames.value.last?.closeCode
  }

  @Test(arguments: [1000, 1001, nil]) func anOrderlyCloseEndsTheSequenceAndIsAnswered(code: Int?) async throws
  {
    let server = try server(
      sending: ServerFrame.text("last") + (code.map { ServerFrame.close($0) } ?? ServerFrame.make(.close)))
    let socket = try await client(server.url).webSocket("")
    #expect(try await socket.all() == [.text("last")] && socket.closeStatus?.code == code ?? 1005)
    #expect(try await closeCode() == code)
    #expect(try await failure { try await socket.send(.text("late")) }.kind == .interrupted)
  }

  @Test func theReaderMayAnswerWhatCameBeforeTheClose() async throws {
    let server = try server(sending: ServerFrame.text("question") + ServerFrame.close(1000))
    let socket = try await client(server.url).webSocket("")
    for try await _ in socket { try await socket.send(.text("answer")) }
    #expect(try await closeCode() == 1000 && frames.value.map(\.opcode) == [.text, .close])
  }

  @Test func aCloseIsAnsweredWithNoReader() async throws {
    let server = try server(sending: ServerFrame.text("unread") + ServerFrame.close(1012))
    let socket = try await client(server.url).webSocket("")
    #expect(try await closeCode() == 1012)
    #expect(try await socket.receive() == .text("unread"))
    #expect(try await failure { try await socket.receive() }.description.contains("1012 (restarting)"))
  }

  @Test(arguments: [
    (ServerFrame.make(.unknown), 1002, TransportError.Kind.invalidResponse, "unknown opcode 3"),
    (ServerFrame.make(.text, Data([0xFF])), 1007, .invalidResponse, "not valid UTF-8"),
    (ServerFrame.make(.text, Data([0xFF, 0xFF]), reserved: 4), 1007, .invalidResponse, "damaged"),
    (
      Data([0x82, 127, 0, 0, 0, 0, 1, 0, 0, 1]), 1009, .tooLarge, "over 16777216 bytes. Raise maxMessageBytes"
    ),
  ]) func aFaultClosesWithItsCodeAndIsNamed(bytes: Data, code: Int, kind: TransportError.Kind, text: String)
    async throws
  {
    let server = try server(
      sending: ServerFrame.text("good") + bytes + ServerFrame.text("lost"),
      ["Sec-WebSocket-Extensions": "permessage-deflate"])
    let socket = try await client(server.url).webSocket("")
    #expect(try await socket.receive() == .text("good"))
    for _ in 0..<2 {
      let error = try await failure { try await socket.receive() }
      #expect(error.kind == kind && error.description.contains(text), "\(error)")
    }
    #expect(try await closeCode() == code)
  }

  @Test func aSenderLearnsWhyTheServerHungUp() async throws {
    let server = try ScriptedServer.webSocket { peer in
      _ = peer.read(1000)
      peer.write(ServerFrame.close(1009, "too big"))
    }
    let socket = try await client(server.url).webSocket("")
    let error = try await failure { while true { try await socket.send(.binary(Data(count: 8 << 20))) } }
    #expect(error.description.contains("1009 (message too big): too big"), "\(error)")
  }

  @Test func closingSendsWhatIsQueuedFirst() async throws {
    let server = try server()
    let socket = try await client(server.url).webSocket("")
    for _ in 0..<50 { try await socket.send(.binary(Data(count: 100_000))) }
    await socket.close()
    #expect(frames.value.count == 51 && frames.value.last?.closeCode == 1000)
    #expect(try await failure { try await socket.send(.text("late")) }.kind == .cancelled)
    await socket.close()
  }

  @Test func aBadCloseIsRefusedAndASilentServerIsGivenUp() async throws {
    let server = try ScriptedServer.webSocket { $0.hang() }
    let socket = try await client(server.url).webSocket("", settings: .init(closeTimeout: .milliseconds(200)))
    for (code, reason) in [(1006, ""), (-1, ""), (70000, ""), (1000, String(repeating: "é", count: 62))] {
      #expect(
        try await failure { try await socket.close(code: code, reason: reason) }.kind == .invalidRequest)
    }
    try await socket.send(.text("still open"))
    #expect(
      try await failure { try await socket.close(code: 1000) }.description.contains(
        "did not answer our close frame"))
    try await eventually { server.openCount == 0 }
  }

  @Test func closingGetsPastMessagesThatNobodyReads() async throws {
    let server = try server(
      sending: (0..<100).reduce(into: Data()) { all, _ in
        all += ServerFrame.make(.binary, Data(count: 100_000))
      })
    try await client(server.url).webSocket("").close(code: 1000)
    #expect(try await closeCode() == 1000)
  }

  @Test func releasingClosesWith1001() async throws {
    let server = try server()
    try await client(server.url).webSocket("").send(.text("only"))
    #expect(try await closeCode() == 1001 && frames.value.count == 2)
  }

  @Test(arguments: [Duration.zero, .seconds(600)]) func shutdownClosesWith1001(grace: Duration) async throws {
    let server = try server(sending: ServerFrame.text("open"))
    let transport = CurlTransport()
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    let socket = try await controller.webSocket("")
    _ = try await socket.receive()
    await transport.shutdown(gracePeriod: grace)
    #expect(try await closeCode() == 1001)
    #expect(try await failure { try await socket.receive() }.kind == .shutDown)
    #expect(try await failure { try await socket.send(.text("late")) }.kind == .shutDown)
    #expect(try await failure { try await controller.webSocket("") }.kind == .shutDown)
  }
}
