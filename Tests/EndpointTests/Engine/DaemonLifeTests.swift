import Endpoint
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(5))) struct DaemonLifeTests {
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

  @Test func aStuckHostStarvesNoOther() async throws {
    let (stuck, transport) = (
      try ScriptedServer.silent(), CurlTransport(maxConnectionsPerHost: 50, maxConnections: 4)
    )
    let controller = Controller(transport: transport)
    let tasks = (0..<30).map { _ in Task { try await controller.load(raw(at: stuck.url)) } }
    try await eventually { transport.statistics.queued == 27 }
    #expect(
      try await concurrently(20) { _ in try await controller.visit(at: RealServer.plain.url) }.count == 20)
    #expect(stuck.connectionCount == 3)
    for task in tasks { task.cancel() }
  }

  @Test func aBusyHTTP2HostLetsAnotherHaveItsTurn() async throws {
    let slow = try ScriptedServer { request, peer in
      peer.pause(0.01 * Double(1 + request.number % 5))
      peer.respond()
    }
    let controller = Controller(transport: CurlTransport(options: Fixtures.trusting, maxConnections: 1))
    let busy = (0..<8).map { _ in Task { while true { try await controller.load(raw(at: slow.secureURL)) } } }
    try await eventually { slow.requests.count > 20 }
    #expect(
      try await controller.visit(at: RealServer.plain.url, .init(timeouts: Timeouts(queue: .seconds(5)))).http
        == "HTTP/1.1")
    let before = slow.requests.count
    try await eventually { slow.requests.count > before + 10 }
    for task in busy { task.cancel() }
  }

  @Test func http2WithoutReuseStillKeepsTheCap() async throws {
    let busy = Shared((now: 0, most: 0))
    let server = try ScriptedServer { _, peer in
      busy.update { $0 = ($0.now + 1, max($0.most, $0.now + 1)) }
      peer.pause(0.02)
      busy.update { $0.now -= 1 }
      peer.respond()
    }
    let transport = CurlTransport(
      options: Fixtures.trusting.with { $0.connection.maxIdleTime = .zero }, maxConnectionsPerHost: 2)
    try await concurrently(12) { _ in
      try await Controller(transport: transport).load(raw(at: server.secureURL))
    }
    #expect(busy.value.most <= 2)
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

  @Test func aReleasedTransportFreesItsDescriptors() async {
    await #expect(processExitsWith: .success) {
      func use() async throws {
        let controller = client(nil, Fixtures.trusting.with { $0.keepsCookies = true })
        for server in [RealServer.plain, .secure] { _ = try await controller.visit(at: server.url) }
        _ = try await controller.stream(raw("whoami", at: RealServer.secure.url))
      }
      try await use()
      try await pause(0.3)
      let before = ThisProcess.descriptors.count
      for _ in 0..<20 { try await use() }
      try await eventually("the descriptors to close") { ThisProcess.descriptors.count <= before }
    }
  }

  @Test func aTransportMayStillWorkWhileTheProcessExits() async {
    await #expect(processExitsWith: .success) {
      // Handlers run last to first, so this one runs after any that OpenSSL adds.
      atexit {
        let done = DispatchSemaphore(value: 0)
        client(RealServer.secure.url, Fixtures.trusting).load(raw("whoami")) { result in
          if case .failure = result { _exit(1) }
          done.signal()
        }
        done.wait()
      }
      _ = try await client(RealServer.secure.url, Fixtures.trusting).visit()
    }
  }

  @Test func aStreamOutlivesItsReleasedTransport() async throws {
    let path = try Fixtures.publish(Data(count: 5 << 20))
    let request = try client(RealServer.plain.url).transportRequest(for: raw(path))
    let stream = try await Controller(transport: CurlTransport()).stream(
      raw(at: URL(string: request.url.absoluteString)))
    #expect(try await stream.reduce(0) { $0 + $1.count } == 5 << 20)
  }

  @Test func anIdleTransportNeverWakesAndHasNoThreadPerRequest() async {
    await #expect(processExitsWith: .success) {
      let controller = client(RealServer.secure.url, Fixtures.trusting)
      try await concurrently(300) { _ in try await controller.visit() }
      #expect(ThisProcess.status("Threads") < 20)
      try await pause(0.6)
      func switches() -> Int {
        var usage = rusage()
        getrusage(RUSAGE_SELF.rawValue, &usage)
        return usage.ru_nvcsw + usage.ru_nivcsw
      }
      let (before, clockBefore) = (switches(), clock())
      usleep(1_000_000)
      // A poll of 100 ms would wake ten times, and a spin would use the CPU.
      #expect((switches() - before < 10 && clock() - clockBefore < 20_000) || ThisProcess.isSanitized)
      _ = try await controller.visit()
    }
  }

  @Test func childrenInheritNothingAndHomeStaysEmpty() async {
    await #expect(processExitsWith: .success) {
      let (home, folder) = (try Fixtures.newFolder(), try Fixtures.newFolder())
      setenv("HOME", home.path, 1)
      let before = try shell("ls /proc/self/fd")
      let stalling = try ScriptedServer { _, peer in
        peer.writeHead(200, ["ETag": "\"1\""], length: 10)
        peer.write("half")
        peer.hang()
      }
      let controller = client(RealServer.secure.url, Fixtures.trusting.with { $0.keepsCookies = true })
      _ = try await controller.visit()
      let download = Task {
        try await controller.load(FileDownloadEndpoint(destination: folder / "f", serverUrl: stalling.url))
      }
      try await eventually { folder.entries.count == 2 }
      #expect(try shell("ls /proc/self/fd") == before && home.entries.isEmpty)
      download.cancel()
    }
  }

  @Test(arguments: [false, true]) func aResetDuringAnUploadRaisesNoSIGPIPE(isSecure: Bool) async {
    await #expect(processExitsWith: .success) { [isSecure = isSecure as Bool] in
      signal(SIGPIPE, SIG_DFL)
      let server = try ScriptedServer(readsBodies: false) { _, peer in peer.reset() }
      for _ in 0..<10 {
        await #expect(throws: (any Error).self) {
          try await client(isSecure ? server.secureURL : server.url, Fixtures.trusting).load(
            raw(method: .put, body: Data(count: 8 << 20)))
        }
      }
    }
  }

  @Test func theProgramsOwnHandlingOfSIGPIPEStays() async {
    await #expect(processExitsWith: .success) {
      signal(SIGPIPE, SIG_IGN)
      let transport = CurlTransport(options: Fixtures.trusting)
      _ = try await Controller(transport: transport).visit(at: RealServer.secure.url)
      await transport.shutdown()
      raise(SIGPIPE)
    }
  }

  @Test func aResetDuringAHandshakeRaisesNoSIGPIPE() async {
    await #expect(processExitsWith: .success) {
      signal(SIGPIPE, SIG_DFL)
      let server = try ScriptedServer.raw { peer, _ in
        _ = peer.readSome()
        peer.reset()
      }
      let controller = client(URL(string: "https://127.0.0.1:\(server.port)"), Fixtures.trusting)
      for _ in 0..<10 { try await expectFailure(.notResponding, raw(), by: controller) }
    }
  }

  @Test(arguments: 0..<8) func runningOutOfDescriptorsIsReportedAndSurvived(spare: Int) async {
    await #expect(processExitsWith: .success) { [spare = spare as Int] in
      let (warm, cold) = (
        client(nil, Fixtures.trusting.with { $0.connection.maxIdleTime = .zero }),
        client(nil, Fixtures.trusting)
      )
      _ = try await warm.visit(at: RealServer.plain.url)
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 100)
      var hoard = Array(sequence(state: ()) { _ in Optional(dup(0)).flatMap { $0 >= 0 ? $0 : nil } })
      if spare == 0 { try await expectFailure(.resources, raw(at: RealServer.plain.url), by: warm) }
      for _ in 0..<spare { close(hoard.removeLast()) }
      do {
        _ = try await cold.visit(at: RealServer.secure.url)
        // The idle transport gives its own descriptors up, so one for the CA file can be enough.
        #expect(spare > 0)
      } catch let error as TransportError {
        #expect(error.kind == .resources, "\(error)")
      }
      for descriptor in hoard { close(descriptor) }
      for controller in [warm, cold] { _ = try await controller.visit(at: RealServer.secure.url) }
    }
  }
}
