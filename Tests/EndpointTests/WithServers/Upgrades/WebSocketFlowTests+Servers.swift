import Endpoint
import ServerSupport
import TestSupport
import Testing

extension WebSocketFlowTests {
  @Test(arguments: [false, true]) func aSlowReaderPausesTheServerAndThePingClock(isSecure: Bool) async throws
  {
    let written = Shared(0)
    let frame = ServerFrame.make(.binary, Data(count: 100_000))
    let server = try ScriptedServer.webSocket { peer in
      while written.value < 600, peer.write(frame) { written.increment() }
      peer.write(ServerFrame.close(1000))
      peer.readUntilClose()
    }
    let socket = try await client(isSecure ? server.tlsURL : server.url, Fixtures.trusting).webSocket(
      "", settings: quickPings)
    try await pause(1.2)
    #expect(written.value < 300)
    var count = 0
    for try await _ in socket { count += 1 }
    #expect(count == 600)
  }

  @Test(arguments: [false, true]) func aSlowServerPausesSendersAndACancelledOneLeavesNothing(isSecure: Bool)
    async throws
  {
    let (mayRead, received) = (Shared(false), Shared<[ClientFrame]>())
    let server = try ScriptedServer.webSocket { peer in
      while !mayRead.value { peer.pause(0.01) }
      peer.readUntilClose(received.append)
    }
    let socket = try await client(isSecure ? server.tlsURL : server.url, Fixtures.trusting).webSocket("")
    let (payload, queued) = (SeededRandom.bytes(300_000), Shared(0))
    let senders = (0..<200).map { _ in
      Task {
        try await socket.send(.binary(payload))
        queued.increment()
      }
    }
    try await pause(0.5)
    for sender in senders { sender.cancel() }
    var cancelledCount = 0
    for sender in senders {
      if case .failure(let error as TransportError) = await sender.result, error.kind == .cancelled,
        !error.requestWasSent
      {
        cancelledCount += 1
      }
    }
    #expect(cancelledCount > 100 && cancelledCount + queued.value == 200)
    mayRead.value = true
    try await socket.send(.text("after"))
    try await socket.close(code: 1000)
    #expect(
      received.value.dropLast().map(\.payload) == Array(repeating: payload, count: queued.value) + [
        "after".bytes
      ])
  }

  @Test func aCancelledReceiveLosesNothingAndASecondReaderIsRefused() async throws {
    let socket = try await client(RealServer.webSocket.url).webSocket("")
    let outcomes = Shared<[TransportError.Kind]>()
    let readers = (0..<2).map { _ in
      Task { outcomes.append(try await failure { try await socket.receive() }.kind) }
    }
    try await eventually { outcomes.value == [.invalidRequest] }
    for reader in readers { reader.cancel() }
    try await eventually { outcomes.value == [.invalidRequest, .cancelled] }
    var received: [WebSocketConnection.Message] = []
    for number in 0..<300 {
      let reader = Task { try await socket.receive() }
      try await socket.send(.text("\(number)"))
      if number % 3 == 0 { await Task.yield() }
      reader.cancel()
      if let message = try? await reader.value { received.append(message) }
    }
    while received.count < 300, let message = try await socket.receive() { received.append(message) }
    #expect(received == (0..<300).map { .text("\($0)") })
  }
}
