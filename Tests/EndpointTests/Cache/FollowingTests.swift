import Endpoint
import TestSupport
import TestTraits
import Testing

/// A request waits for another's answer only while that is the quickest way.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct FollowingTests {
  let transport = CurlTransport(cache: .memory(maxBytes: 1 << 24))

  @Test func aSecondStreamOfAnEndlessResponseOpens() async throws {
    let server = try ScriptedServer { _, peer in
      peer.write("HTTP/1.1 200 OK\r\nCache-Control: max-age=60\r\nTransfer-Encoding: chunked\r\n\r\n")
      while peer.isOpen {
        peer.write("1\r\nx\r\n")
        peer.pause(0.01)
      }
    }
    let api = Controller(defaultServerUrl: server.url, transport: transport)
    let first = try await api.stream("")
    let reading = Task { try await first.all() }
    defer { reading.cancel() }
    #expect(try await api.stream("").statusCode == 200)
  }

  @Test func aGETDoesNotWaitForAPacedDownload() async throws {
    let server = try ScriptedServer {
      $1.respond(200, ["Cache-Control": "max-age=60"], body: Data(count: 8 << 20))
    }
    let api = Controller(defaultServerUrl: server.url, transport: transport)
    let download = Task {
      try await api.download(
        "", to: try Fixtures.newFolder() / "file", download: DownloadOptions(maxBytesPerSecond: 1 << 20))
    }
    defer { download.cancel() }
    try await eventually { server.requests.count == 1 }
    #expect(try await api.response(raw()).metrics.cache == .miss)
  }

  @Test func aReplicaIsNotBlamedForAnotherRequestsWait() async throws {
    let servers = try (1...2).map { _ in try ScriptedServer { $1.hang() } }
    let api = Controller(
      defaultServerUrl: servers[0].url, transport: transport.balancing(across: servers.map(\.url)))
    let leader = Task { try await api.load(raw()) }
    defer { leader.cancel() }
    try await eventually { servers[0].requests.count == 1 }
    let short = TransferOptions(timeouts: Timeouts(total: .milliseconds(50)))
    #expect(try await failure { try await api.load(raw(short)) }.timeout == .total)
    #expect(transport.statistics.replicaOutages == 0)
  }
}
