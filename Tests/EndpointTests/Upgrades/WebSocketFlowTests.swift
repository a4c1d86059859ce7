import Endpoint
import TestSupport
import TestTraits
import Testing

/// Pings, back-pressure and cancellation.
@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct WebSocketFlowTests {
  let quickPings = WebSocketConnection.Settings(
    pingInterval: .milliseconds(100), pongTimeout: .milliseconds(500))

  @Test func pingsAreAnsweredWithNoReader() async throws {
    let pongs = Shared<[String]>()
    let server = try ScriptedServer.webSocket { peer in
      peer.write(
        ServerFrame.text("unread") + ServerFrame.make(.ping, "a".bytes) + ServerFrame.make(.ping, "b".bytes))
      peer.readUntilClose { if $0.opcode == .pong { pongs.append($0.payload.text) } }
    }
    let socket = try await client(server.url).webSocket("")
    try await eventually { pongs.value == ["a", "b"] }
    await socket.close()
  }

  @Test func aDeadServerIsFoundAndPostsOneEvent() async throws {
    let answered = Shared(0)
    let server = try ScriptedServer.webSocket { peer in
      while peer.readFrame()?.opcode == .ping, answered.increment() < 8 {
        peer.write(ServerFrame.make(.pong))
      }
      peer.freeze()
    }
    let controller = client(server.url)
    let recorder = EventRecorder(controller)
    let socket = try await controller.webSocket("", settings: quickPings)
    let error = try await failure { try await socket.receive() }
    #expect(error.kind == .notResponding && error.timeout == .idle && answered.value == 8)
    #expect(try await failure { try await socket.send(.text("late")) }.kind == .notResponding)
    #expect(recorder.kinds == [.notResponding])
  }

  @Test func floodsKeepMemoryFlat() async {
    await #expect(processExitsWith: .success) {
      let bomb = try shell("head -c 200000000 /dev/zero | gzip -1").dropFirst(10)
      let pings = (0..<500).reduce(into: Data()) { all, _ in all += ServerFrame.make(.ping, Data(count: 125))
      }
      let empties = (0..<5000).reduce(into: Data()) { all, _ in all += ServerFrame.make(.binary) }
      let hasPinged = Shared(false)
      let server = try ScriptedServer.webSocket(["Sec-WebSocket-Extensions": "permessage-deflate"]) { peer in
        for _ in 0..<800 { peer.write(pings) }
        hasPinged.value = true
        peer.write(ServerFrame.make(.binary, Data(bomb), reserved: 4))
        for _ in 0..<5000 where peer.write(empties) {}
      }
      let growth = try await ThisProcess.peakGrowth {
        let socket = try await client(server.url).webSocket("", settings: .init(maxMessageBytes: 2 << 20))
        try await eventually(within: 120) { hasPinged.value }
        try await pause(0.5)
        guard try await failure({ try await socket.receive() }).kind == .tooLarge else {
          throw TestFailure("no limit")
        }
      }
      guard growth < 25 || ThisProcess.isSanitized else { throw TestFailure("grew by \(growth) MB") }
    }
  }

  @Test func onlyWhatGainsIsCompressed() async throws {
    let frames = Shared<[ClientFrame]>()
    for (bits, expected) in [(15, [false, true, false]), (8, [false, false, false])] {
      frames.value = []
      let server = try ScriptedServer.webSocket([
        "Sec-WebSocket-Extensions": "permessage-deflate; client_max_window_bits=\(bits)"
      ]) {
        $0.readUntilClose(frames.append)
      }
      let socket = try await client(server.url).webSocket("")
      for data in [Data(count: 100), Data(count: 1000), SeededRandom.bytes(1000)] {
        try await socket.send(.binary(data))
      }
      await socket.close()
      #expect(frames.value.dropLast().map(\.isCompressed) == expected)
    }
  }

  @Test(arguments: [false, true]) func aServerThatIsStillReadingIsNeitherDeadNorCutOff(closesAtOnce: Bool)
    async throws
  {
    let server = try ScriptedServer.webSocket { peer in
      let close = peer.readUntilClose { frame in
        peer.pause(0.02)
        if frame.opcode == .text { peer.write(ServerFrame.text("all read")) }
      }
      if close != nil { peer.write(ServerFrame.close(1000)) }
    }
    let settings = WebSocketConnection.Settings(
      pingInterval: .milliseconds(100), pongTimeout: .seconds(1), closeTimeout: .seconds(1))
    let socket = try await client(server.url).webSocket("", settings: settings)
    for _ in 1...130 { try await socket.send(.binary(Data(count: 16_000))) }
    try await socket.send(.text("last"))
    if closesAtOnce { try await socket.close(code: 1000) }
    #expect(try await socket.receive() == .text("all read"))
  }
}
