import Endpoint
import EndpointsTesting
import Foundation
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ScriptedUpgradeTests {
  func client(_ replies: ScriptedReply...) throws -> EndpointClient {
    try EndpointClient(baseURL: "wss://feed.test", transport: TestTransporter(replies: replies).retrying())
  }

  @Test func aScriptIsTheServer() async throws {
    let status = Shared<WebSocketConnection.CloseStatus?>(nil)
    let api = try client(
      .response(503),
      .webSocket(subprotocol: "v1") { peer in
        try await peer.send(.text(peer.headers["X-Key"] ?? ""))
        for try await message in peer { try await peer.send(message) }
        status.value = peer.closeStatus
      })
    let socket = try await api.webSocket("feed", subprotocols: ["v1"], headers: ["X-Key": "k"])
    let large = WebSocketConnection.Message.binary(SeededRandom.bytes(1 << 20))
    try await socket.send(large)
    #expect(
      try await [socket.receive(), socket.receive()] == [.text("k"), large] && socket.subprotocol == "v1")
    try await socket.close(code: 1000, reason: "bye")
    try await eventually { status.value == .init(code: 1000, reason: "bye") }
  }

  @Test func aScriptEndsInOrderWithACodeOrByDroppingTheConnection() async throws {
    let api = try client(
      .webSocket { try await $0.send(.text("a")) }, .webSocket { try await $0.close(code: 4000) },
      .webSocket { peer in
        try await peer.send(.text("b"))
        throw TestFailure("drop")
      }, .webSocket { _ in })
    #expect(try await api.webSocket("").all() == [.text("a")])
    #expect(try await failure { try await api.webSocket("").all() }.description.hasSuffix("4000"))
    let dropped = try await api.webSocket("")
    #expect(try await dropped.receive() == .text("b"))
    #expect(try await failure { try await dropped.receive() }.description.contains("1006"))
    #expect(try await failure { try await api.get("") as Data }.description.contains("does not ask for one"))
  }

  @Test func aScriptServesARawUpgrade() async throws {
    let api = try client(
      .upgrade { peer in try await peer.send(Data(try await peer.all().joined().reversed())) })
    let connection = try await api.upgrade("attach", to: "tcp")
    try await connection.send("abc".bytes)
    connection.finishSending()
    #expect(try await connection.all() == ["cba".bytes])
  }

  @Test func aScriptWaitsForAnyReader() async throws {
    let api = try client(
      .upgrade { try await $0.send(Data(count: 1_000_000)) },
      .webSocket { peer in
        for _ in 1...50 { try await peer.send(.binary(Data(count: 10_000))) }
      })
    let (connection, socket) = (try await api.upgrade("", to: "tcp"), try await api.webSocket(""))
    try await pause(5.5)
    #expect(try await connection.all().reduce(0) { $0 + $1.count } == 1_000_000)
    #expect(try await socket.all().count == 50)
  }
}
