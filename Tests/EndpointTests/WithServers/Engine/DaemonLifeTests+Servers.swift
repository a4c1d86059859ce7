import Endpoint
import ServerSupport
import TestSupport
import Testing

extension DaemonLifeTests {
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
}
