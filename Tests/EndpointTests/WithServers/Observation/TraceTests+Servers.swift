import Endpoint
import ServerSupport
import TestSupport
import Testing

extension TraceTests {
  @Test func itShowsTLSAndHTTP2AndAProxy() async throws {
    let options = Fixtures.trusting.with {
      $0.proxy = .url(RealServer.proxy.url, username: "agent", password: "sesame")
    }
    let controller = Controller(transport: log.transport(options))
    _ = try await controller.visit(at: RealServer.secure.url)
    _ = try await controller.visit(at: RealServer.plain.url)
    _ = try? await controller.visit(at: RealServer.otherAuthority.url)
    #expect(
      log.missing([
        "* connecting to 127.0.0.1:\(RealServer.proxy.port), the proxy", "* TLSv1.3, TLS_",
        "* certificate CN=server, issued by", "> GET /whoami HTTP/2",
        "< HTTP/2 200", "< content-type: application/json", "> GET \(RealServer.plain.url)/whoami HTTP/1.1",
        "> Proxy-Authorization: Basic REDACTED",
        "* certificate CN=other-server", "* ended after",
      ]) == [], "\(log.lines)")
  }

  @Test func aBlockedLogDelaysOneLoadAndLosesOnlyLines() async {
    await #expect(processExitsWith: .success) {
      let (gate, lines) = (DispatchSemaphore(value: 0), Shared<[String]>())
      let transport = CurlTransport(options: TransferOptions().with { $0.trace = TraceOptions() }) { entry in
        guard entry.level == .trace else { return }
        if lines.update({
          $0.append(entry.message)
          return $0.count
        }) == 1 {
          gate.wait()
        }
      }
      let controller = Controller(defaultServerUrl: RealServer.plain.url, transport: transport)
      for _ in 1...2100 { try await controller.load(raw("whoami")) }
      gate.signal()
      try await eventually {
        try await controller.load(raw("whoami"))
        return lines.value.contains { $0.contains("parts of traces were dropped") }
      }
    }
  }

  @Test func theEnvironmentTurnsItOnPastAnyLog() async throws {
    let result = try await #require(processExitsWith: .success, observing: [\.standardErrorContent]) {
      setenv("ENDPOINT_TRACE", "True", 1)
      _ = try await client(RealServer.plain.url, log: { _ in }).load(
        raw("whoami", headers: ["X-Key": "hush"], TransferOptions().with { $0.trace = .off }))
      setenv("ENDPOINT_TRACE", "verbose", 1)
      _ = try await client(RealServer.plain.url).load(raw("echo/unseen"))
    }
    let text = Data(result.standardErrorContent).text
    for part in [
      "Endpoint: trace: #1 +", "> X-Key: REDACTED\n", "< HTTP/1.1 200 OK\n",
      "warning: ENDPOINT_TRACE: \"verbose\" is neither",
    ] {
      #expect(text.contains(part), "\(text)")
    }
    #expect(!text.contains("unseen"))
  }
}
