import Endpoint
import ServerSupport
import TestSupport
import Testing

extension TimeoutTests {
  @Test func handshake() async throws {
    let server = try ScriptedServer.raw { peer, _ in peer.hang() }
    let options = Fixtures.trusting.with {
      $0.timeouts = Timeouts(connect: .milliseconds(100), tlsHandshake: Self.short)
    }
    // On a slow machine, reading the trust's files would use the limit up.
    let controller = client(RealServer.secure.url, Fixtures.trusting)
    _ = try await controller.visit()
    let error = try await expectTimeout(
      .tlsHandshake, raw(at: URL(string: "https://127.0.0.1:\(server.port)"), options), by: controller)
    #expect(!error.requestWasSent && error.metrics?.peerAddress == "127.0.0.1")
  }

  @Test func firstByteSaysWhatToChange() async throws {
    let server = try ScriptedServer.silent()
    let error = try await expectTimeout(
      .firstByte, raw(at: server.secureURL, Fixtures.trusting.with { $0.timeouts.firstByte = Self.short }))
    let pattern =
      /GET https:\S+: no first byte within 150 ms \(connected in \S+ ms, TLS in \S+ ms\)\. Raise Timeouts.firstByte if the server is slow\./
    #expect(error.description.wholeMatch(of: pattern) != nil && error.requestWasSent)
  }

  @Test(arguments: [
    Timeouts.never, Timeouts.never - .seconds(1), .seconds(Int64.max), Duration(attoseconds: .max),
  ])
  func hugeLimitsMeanNone(limit: Duration) async throws {
    let options = TransferOptions(
      timeouts: Timeouts(
        queue: limit, resolve: limit, connect: limit, tlsHandshake: limit, firstByte: limit, idle: limit,
        total: limit),
      maxRedirects: .max, maxBodyBytes: .max, maxHeaderBytes: .max,
      minimumRate: MinimumRate(bytesPerSecond: .max, over: limit),
      connection: ConnectionOptions(keepAlive: limit, maxIdleTime: limit, maxAge: limit))
    let transport = CurlTransport(
      options: options, maxConnectionsPerHost: .max, maxConnections: .max, maxQueuedRequests: .max)
    let retrying = transport.retrying(RetryPolicy(maxAttempts: .max, initialDelay: limit, maxDelay: limit))
    #expect(try await Controller(transport: retrying).visit(at: RealServer.plain.url).http == "HTTP/1.1")
    await transport.shutdown(gracePeriod: limit)
  }
}
