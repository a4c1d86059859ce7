import Endpoint
import TestSupport
import Testing

/// What a peer or a burst may cost the daemon.
@Suite(.timeLimit(.minutes(5))) struct MemoryTests {
  @Test func aClaimedLengthReservesLittle() async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead(length: 9_000_000)
      peer.write("x")
      peer.hang()
    }
    await #expect(processExitsWith: .success) { [url = server.url as URL] in
      let controller = Controller(defaultServerUrl: url, transport: CurlTransport(maxConnectionsPerHost: 500))
      if !ThisProcess.isSanitized { ThisProcess.setLimit(RLIMIT_AS, to: 4 << 30) }
      let phases = try await concurrently(500) { _ in
        try await failure { try await controller.load(raw(.init(timeouts: Timeouts(idle: .seconds(3))))) }
          .timeout
      }
      #expect(phases.allSatisfy { $0 == .idle })
    }
  }
}
