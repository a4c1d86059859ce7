import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct DaemonLifeTests {
  @Test func aHostsRequestsWaitTheirTurnInOrder() async throws {
    let gate = DispatchSemaphore(value: 0)
    let server = try ScriptedServer { request, peer in
      if request.number == 1 { gate.wait() }
      peer.respond()
    }
    let transport = CurlTransport(maxConnectionsPerHost: 1, maxQueuedRequests: 5)
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    var tasks: [Task<Data, any Error>] = []
    for index in 0..<6 {
      tasks.append(Task { try await controller.load(raw("\(index)")) })
      try await eventually { transport.statistics.inFlight == 1 && transport.statistics.queued == index }
    }
    #expect(
      try await expectFailure(.resources, raw(), by: controller).description.contains("maxQueuedRequests"))
    tasks[2].cancel()
    try await eventually { transport.statistics.queued == 4 }
    gate.signal()
    for task in tasks { _ = await task.result }
    #expect(server.requests.map(\.target) == ["/0", "/1", "/3", "/4", "/5"] && server.connectionCount == 1)
    #expect(transport.statistics.failures == [.resources: 1, .cancelled: 1])
  }

  @Test func idleConnectionsLeaveMostDescriptorsFree() async throws {
    let servers = try (0..<80).map { _ in try ScriptedServer.json() }
    await #expect(processExitsWith: .success) { [urls = servers.map(\.url) as [URL]] in
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 64)
      let controller = client()
      for url in urls { try await controller.load(raw(at: url)) }
    }
  }

  @Test func shutdownEndsAThrottledDownload() async throws {
    let (server, transport, folder) = (try LimitTests.endless(), CurlTransport(), try Fixtures.newFolder())
    let task = Task {
      try await Controller(transport: transport).load(
        FileDownloadEndpoint(
          destination: folder / "f", serverUrl: server.url, download: .init(maxBytesPerSecond: 2000)))
    }
    try await eventually { folder.entries.contains { (folder / $0).contents?.isEmpty == false } }
    await transport.shutdown(gracePeriod: .zero)
    try await eventually("the download to end", within: 10) { folder.entries.isEmpty }
    #expect(try await failure { try await task.value }.kind == .shutDown)
  }

  @Test func shutdownEndsAThrottledDownloadWhoseBytesHaveAllArrived() async throws {
    let server = try ScriptedServer { _, peer in peer.respond(body: Data(count: 100_000)) }
    let transport = CurlTransport()
    let folder = try Fixtures.newFolder()
    let task = Task {
      try await Controller(transport: transport).load(
        FileDownloadEndpoint(
          destination: folder / "f", serverUrl: server.url, download: .init(maxBytesPerSecond: 100)))
    }
    try await eventually { !folder.entries.isEmpty && transport.statistics.inFlight == 0 }
    await transport.shutdown(gracePeriod: .zero)
    #expect(try await failure { try await task.value }.kind == .shutDown)
  }

  @Test func theTotalCapHoldsAcrossHosts() async throws {
    let busy = Shared((now: 0, most: 0))
    let servers = try (0..<6).map { _ in
      try ScriptedServer { _, peer in
        busy.update { $0 = ($0.now + 1, max($0.most, $0.now + 1)) }
        peer.pause(0.005)
        busy.update { $0.now -= 1 }
        peer.respond()
      }
    }
    let controller = Controller(transport: CurlTransport(maxConnectionsPerHost: 2, maxConnections: 3))
    try await concurrently(120) { try await controller.load(raw(at: servers[$0 % 6].url)) }
    #expect((2...3).contains(busy.value.most))
    try await expectFailure(
      .invalidRequest, raw(at: servers[0].url),
      by: Controller(transport: CurlTransport(maxConnectionsPerHost: 0)))
  }

  @Test func stateStaysBoundedOver50000Hosts() async throws {
    let (port, controller) = (
      try #require(try ScriptedServer.deadURL().port),
      Controller(transport: CurlTransport().retrying(RetryPolicy(maxAttempts: 1, circuitBreaker: .init())))
    )
    func visit(_ hosts: Range<Int>) async throws {
      let refused = try await concurrently(10) { lane in
        var count = 0
        for host in hosts where host % 10 == lane {
          let url = URL(string: "http://127.1.\(host / 250).\(host % 250 + 1):\(port)")
          if try await failure({ try await controller.load(raw(at: url)) }).kind == .notResponding {
            count += 1
          }
        }
        return count
      }
      #expect(refused.reduce(0, +) == hosts.count)
    }
    try await visit(0..<10_000)
    guard !ThisProcess.isSanitized else { return }
    #expect(
      try await ThisProcess.peakGrowth { try await visit(10_000..<50_000) } < 8)
  }

  @Test func shutdownDrainsThenEndsTheRest() async throws {
    let gate = DispatchSemaphore(value: 0)
    let server = try ScriptedServer { request, peer in
      guard request.target == "/quick" else { return peer.hang() }
      gate.wait()
      peer.respond(json: "1")
    }
    let transport = CurlTransport(maxConnectionsPerHost: 2)
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    let quick = Task { try await controller.load(raw("quick")) }
    try await eventually { server.requests.count == 1 }
    let stuck = (0..<4).map { _ in Task { try await failure { try await controller.load(raw()) }.kind } }
    try await eventually { transport.statistics.queued == 3 }
    let patient = Task { await transport.shutdown(gracePeriod: Timeouts.never) }
    try await transport.transportContext.shutdown?.wait()
    #expect(try await !expectFailure(.shutDown, raw(), by: controller).requestWasSent)
    gate.signal()
    #expect(try await quick.value.text == "1")
    await transport.shutdown(gracePeriod: .milliseconds(50))
    await patient.value
    for task in stuck { #expect(try await task.value == .shutDown) }
    await transport.shutdown(gracePeriod: .seconds(-1))
    try await expectFailure(.shutDown, raw(), by: controller)
    try await eventually { server.openCount == 0 }
  }
}
