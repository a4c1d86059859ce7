import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

/// Each client runs in a process of its own, under a limit on descriptors. The servers stay outside it.
@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct BudgetTests {
  /// Stands for the daemon, which must be able to open an eighth of its limit at any moment.
  static func underLimit(_ limit: Int = 1024, _ work: () async throws -> Void) async throws {
    ThisProcess.setLimit(RLIMIT_NOFILE, to: limit)
    let most = Shared(0)
    let watcher = Alarm(after: .milliseconds(5), repeats: true) {
      let count = (0..<Int32(limit)).count { fcntl($0, F_GETFD) >= 0 }
      most.update { $0 = max($0, count) }
    }
    try await work()
    watcher.cancel()
    #expect(most.value <= limit - limit / 8)
  }

  static func watches() throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      guard request.target == "/watch" else { return peer.respond(json: "1") }
      peer.writeHead()
      peer.hang()
    }
  }

  @Test(arguments: [1, 5]) func aPostToEachOf4000HostsSucceeds(transportCount: Int) async throws {
    // Each address of 127/8 is a host of its own.
    let server = try ScriptedServer(address: "0.0.0.0", onlyOn: "lo") { _, peer in peer.respond() }
    await #expect(processExitsWith: .success) {
      [port = server.port as Int, transportCount = transportCount as Int] in
      let controllers = (0..<transportCount).map { _ in client() }
      try await BudgetTests.underLimit {
        try await concurrently(600) { lane in
          for host in stride(from: lane, to: 4000, by: 600) {
            let url = URL(string: "http://127.1.\(host / 250).\(host % 250 + 1):\(port)")
            try await controllers[host % transportCount].load(
              raw(at: url, method: .post, body: Data(count: 10)))
          }
        }
      }
    }
    #expect(server.requests.count == 4000)
  }

  @Test func quietTransportsGiveWayBeforeABusyOne() async throws {
    let servers = try (0..<35).map { _ in try ScriptedServer.json() }
    await #expect(processExitsWith: .success) { [urls = servers.map(\.url) as [URL]] in
      // On one core, and with no preemption at a wake-up, the loop that lacks a descriptor always runs first.
      try shell(
        """
        core=$(grep Cpus_allowed_list /proc/self/status | grep -o '[0-9]*$')
        taskset --all-tasks --cpu-list --pid "$core" \(getpid()) && chrt --all-tasks --batch --pid 0 \(getpid())
        """)
      let transports = (0..<4).map { _ in CurlTransport() }
      try await BudgetTests.underLimit(160) {
        for transport in transports + [transports[3], transports[3]] {
          for url in urls { try await Controller(transport: transport).load(raw(at: url)) }
        }
      }
      // A stall of 100 ms suspends the order, and may cost a connection.
      #expect((35...40).contains(transports[3].statistics.connectionsMade))
    }
  }

  @Test func fiveHundredWatchesStarveNoGetAndMoreWait() async throws {
    let server = try Self.watches()
    await #expect(processExitsWith: .success) { [url = server.url as URL] in
      let transport = CurlTransport()
      let controller = Controller(defaultServerUrl: url, transport: transport)
      try await BudgetTests.underLimit {
        let open = try await concurrently(500) { _ in try await controller.stream(raw("watch")) }
        let further = (0..<300).map { _ in Task { try await controller.stream(raw("watch")) } }
        try await eventually { transport.statistics.queued == 800 - 512 }
        try await concurrently(1000) { _ in try await controller.load(raw()) }
        try await controller.load(FileDownloadEndpoint(destination: Fixtures.newFolder() / "f"))
        let error = try await failure {
          try await controller.stream(raw("watch", .init(timeouts: Timeouts(queue: .zero))))
        }
        #expect(error.description.contains("limit on open files"))
        for stream in open { stream.cancel() }
        for task in further { #expect(try await task.value.statusCode == 200) }
      }
    }
  }

  @Test(arguments: [false, true]) func aCapThatTheUserSetCountsStreams(isTotal: Bool) async throws {
    let server = try Self.watches()
    let transport = isTotal ? CurlTransport(maxConnections: 1) : CurlTransport(maxConnectionsPerHost: 1)
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    let stream = try await controller.stream(raw("watch"))
    let get = Task { try await controller.load(raw()) }
    try await eventually { transport.statistics.queued == 1 }
    stream.cancel()
    #expect(try await get.value.text == "1")
  }

  @Test func theBudgetShrinksWhenTheDaemonUsesMore() async throws {
    let slow = try ScriptedServer { _, peer in
      peer.pause(0.05)
      peer.respond()
    }
    await #expect(processExitsWith: .success) { [url = slow.url as URL] in
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 1024)
      let own = (0..<800).map { _ in dup(0) }
      let controller = Controller(
        defaultServerUrl: url, transport: CurlTransport(maxConnectionsPerHost: 1000))
      try await concurrently(1000) { _ in try await controller.load(raw()) }
      #expect(own.allSatisfy { $0 >= 0 })
      #expect((0..<30).allSatisfy { _ in dup(0) >= 0 })
    }
  }

  @Test func downloadsThatUseUpTheirShareStarveNoStreamAndNoGet() async throws {
    let server = try Self.watches()
    await #expect(processExitsWith: .success) { [url = server.url as URL] in
      let transport = CurlTransport(maxConnectionsPerHost: 1000)
      let controller = Controller(defaultServerUrl: url, transport: transport)
      let folder = try Fixtures.newFolder()
      try await BudgetTests.underLimit {
        let downloads = (0..<300).map { index in
          Task {
            try await controller.load(
              FileDownloadEndpoint(destination: folder / "\(index)", pathPrefix: "watch"))
          }
        }
        try await eventually { folder.entries.count == 192 && transport.statistics.queued == 300 - 192 }
        let streams = try await concurrently(96) { _ in try await controller.stream(raw("watch")) }
        defer { for stream in streams { stream.cancel() } }
        try await concurrently(500) { _ in
          try await controller.load(raw(.init(timeouts: Timeouts(queue: .seconds(20)))))
        }
        for download in downloads { download.cancel() }
      }
    }
  }

  @Test func sixHundredTransportsAtOnceWaitTheirTurn() async throws {
    let slow = try ScriptedServer { _, peer in
      peer.pause(0.1)
      peer.respond()
    }
    await #expect(processExitsWith: .success) { [url = slow.url as URL] in
      try await BudgetTests.underLimit {
        let controllers = (0..<600).map { _ in client(url) }
        for _ in 0..<2 { try await concurrently(600) { try await controllers[$0].load(raw()) } }
      }
    }
  }

  /// A transfer that was granted a socket may then find its pool closed, and need descriptors for a new one.
  @Test func aGrantedSocketDoesNotPayForAPool() async {
    await #expect(processExitsWith: .success) {
      ThisProcess.setLimit(RLIMIT_NOFILE, to: 1024)
      var leases = Leases()
      let hasSocket = leases.obtain(.sockets(1))
      var others: DescriptorLease? = DescriptorBudget.shared.overdraw(DescriptorBudget.shared.capacity - 3)
      let hasPoolWhileShort = withExtendedLifetime(others) { leases.obtain(.sockets(5)) }
      others = nil
      let hasPool = leases.obtain(.sockets(5))
      #expect(hasSocket)
      #expect(!hasPoolWhileShort)
      #expect(hasPool)
    }
  }

  @Test func aTransportThatHasNoDescriptorStillKeepsItsTimeLimits() async throws {
    let silent = try ScriptedServer.silent()
    await #expect(processExitsWith: .success) { [url = silent.url as URL] in
      try await BudgetTests.underLimit(128) {
        let options = TransferOptions(timeouts: Timeouts(queue: .milliseconds(300), firstByte: .seconds(1)))
        let phases = try await concurrently(60) { _ in
          try await failure { try await client(url, options).load(raw()) }.timeout
        }
        #expect(Set(phases) == [.queue, .firstByte])
      }
    }
  }

  /// Each first answer is cut, so each download needs a new connection while its file is open.
  @Test(arguments: [(hosts: 1, total: 1024), (hosts: 6, total: 16)])
  func rangesOfOpenFilesDoNotWaitForNewDownloads(hosts: Int, total: Int) async throws {
    let body = SeededRandom.bytes(2 << 20)
    let servers = try (0..<hosts).map { _ in
      try ScriptedServer { request, peer in
        var headers: HeaderFields = ["ETag": "\"1\"", "Accept-Ranges": "bytes"]
        guard
          let ends = request.headers["Range"]?.split(whereSeparator: { !$0.isNumber }).compactMap({ Int($0) })
        else {
          peer.writeHead(200, headers, length: body.count)
          peer.write(body.prefix(1000))
          peer.pause(0.02)
          return peer.close()
        }
        headers["Content-Range"] = "bytes \(ends[0])-\(ends[1])/\(body.count)"
        peer.writeHead(206, headers, length: ends[1] - ends[0] + 1)
        peer.write(body[ends[0]...ends[1]])
      }
    }
    let folder = try Fixtures.newFolder()
    await #expect(processExitsWith: .success) {
      [urls = servers.map(\.url) as [URL], folder = folder as URL, total = total as Int] in
      let transport = CurlTransport(
        options: .init(timeouts: Timeouts(total: .seconds(60))), maxConnectionsPerHost: 4,
        maxConnections: total)
      try await BudgetTests.underLimit(96) {
        try await concurrently(60) { number in
          try await EndpointClient(baseURL: "\(urls[number % urls.count])", transport: transport)
            .download("f", to: folder / "\(number)", download: .init(connections: 8))
        }
      }
    }
    #expect(folder.entries.count { (folder / $0).contents == body } == 60)
    withExtendedLifetime(servers) {}
  }
}
