import Endpoint
import ServerSupport
import TestSupport
import Testing

extension WebSocketOpeningTests {
  @Test func failuresAreClassifiedAsThoseOfARequest() async throws {
    let options = TransferOptions(
      timeouts: Timeouts(firstByte: .milliseconds(300), idle: .milliseconds(300)), maxHeaderBytes: 2000)
    let cases: [(ScriptedServer, TransportError.Kind)] = [
      (try .silent(), .notResponding), (try .replying(""), .notResponding),
      (try .replying("SSH-2.0\r\n"), .invalidResponse),
      (try .replying("HTTP/1.1 101 Go\r\nUpgr"), .interrupted),
      (try .replying("HTTP/1.1 101 Go\r\nA: \0\r\n\r\n"), .invalidResponse),
      (try .replying("HTTP/1.1 101 Go\r\nA: " + String(repeating: "a", count: 3000)), .tooLarge),
    ]
    for (server, kind) in cases {
      let controller = client(server.url, options)
      let recorder = EventRecorder(controller)
      let error = try await failure { try await controller.webSocket("") }
      #expect(
        error.kind == kind && recorder.kinds == (kind == .notResponding ? [.notResponding] : []), "\(error)")
    }
    #expect(
      try await failure { try await client(ScriptedServer.deadURL()).webSocket("") }.kind == .notResponding)
    let guarded = TransferOptions().with { $0.addressPolicy = .publicOnly }
    #expect(
      try await failure { try await client(RealServer.webSocket.url, guarded).webSocket("") }.kind == .blocked
    )
    let stranger = TransferOptions(proxy: .url(RealServer.proxy.url))
    #expect(
      try await failure { try await client(RealServer.webSocket.url, stranger).webSocket("") }.kind == .proxy)
  }

  @Test func aServerWithoutHTTP1IsNamed() async throws {
    let server = try ScriptedServer.silent()
    #expect(
      try await failure { try await client(server.http2URL, Fixtures.trusting).webSocket("") }.description
        .contains("needs HTTP/1.1"))
  }
}
