import Endpoint
import ServerSupport
import TestSupport
import Testing

@testable import EndpointCurlEngine

extension BudgetTests {
  @Test(arguments: [8, 5000], [false, true]) func twoThousandTransfersOfFilesAllSucceed(
    cap: Int, uploads: Bool
  ) async {
    await #expect(processExitsWith: .success) { [cap = cap as Int, uploads = uploads as Bool] in
      let body = SeededRandom.bytes(3000)
      let path = try Fixtures.publish(body)
      let folder = try ThisProcess.ownFolder()
      defer { try? FileManager.default.removeItem(at: folder) }
      let controller = Controller(
        defaultServerUrl: RealServer.plain.url, transport: CurlTransport(maxConnectionsPerHost: cap))
      try await BudgetTests.underLimit {
        try await concurrently(2000) { index in
          if uploads {
            try await controller.load(
              raw("dav/\(path)-\(index % 10)", method: .put, upload: .file(Fixtures.served(path))))
          } else {
            try await controller.load(
              FileDownloadEndpoint(destination: folder / "\(index)", pathPrefix: path))
          }
        }
      }
      #expect(uploads ? Fixtures.served("dav/\(path)-9").contents == body : folder.entries.count == 2000)
    }
  }

  @Test(arguments: ["plain", "tls", "h2", "proxy"]) func idleConnectionsGiveWayBesideABusyOne(kind: String)
    async throws
  {
    let servers = try (0..<70).map { _ in try ScriptedServer.json() }
    let framed = try (0..<70).map { _ in
      try ScriptedServer.http2 { stream, _, peer in peer.write(Frame.ok(stream, isLast: true)) }
    }
    let silent = kind == "h2" ? try ScriptedServer.http2 { _, _, _ in } : try ScriptedServer.silent()
    let urls = ((kind == "h2" ? framed : servers) + [silent]).map {
      kind == "h2" ? $0.http2URL : kind == "tls" ? $0.tlsURL : $0.url
    }
    await #expect(processExitsWith: .success) { [urls = urls as [URL], kind = kind as String] in
      var options = Fixtures.trusting.with { $0.timeouts.queue = .zero }
      if kind == "proxy" {
        options.proxy = .url(URL(string: "socks5://agent:open%20sesame@127.0.0.1:\(RealServer.socks.port)")!)
      }
      // Each pool keeps up to a quarter of the limit, so five of them pass the budget.
      let transports = (0..<5).map { _ in CurlTransport(options: options) }
      try await BudgetTests.underLimit(160) {
        let polls = transports.map { transport in
          Task { try await Controller(transport: transport).load(raw(at: urls[70])) }
        }
        try await eventually { transports.allSatisfy { $0.statistics.connectionsMade == 1 } }
        for transport in transports {
          for url in urls[..<70] { try await Controller(transport: transport).load(raw(at: url)) }
        }
        // The newest stay warm, and no pool had to go as a whole.
        for url in urls[65..<70] {
          #expect(
            try await Controller(transport: transports[4]).response(raw(at: url)).metrics.isConnectionReused)
        }
        #expect(transports.allSatisfy { $0.statistics.inFlight == 1 })
        for poll in polls { poll.cancel() }
      }
    }
    #expect(kind == "h2" || servers.allSatisfy { (5...6).contains($0.requests.count) })
  }

  @Test func aBusyTransportLeavesDescriptorsToAnother() async throws {
    let slow = try ScriptedServer { _, peer in
      peer.pause(0.02)
      peer.respond()
    }
    await #expect(processExitsWith: .success) { [url = slow.url as URL] in
      try await BudgetTests.underLimit(128) {
        let hogs = [CurlTransport(), CurlTransport()]
        let loads = (0..<600).map { index in
          Task { while true { try await Controller(transport: hogs[index % 2]).load(raw(at: url)) } }
        }
        try await eventually { hogs.allSatisfy { $0.statistics.connectionsReused > 100 } }
        _ = try await client(RealServer.plain.url, .init(timeouts: Timeouts(queue: .seconds(10)))).visit()
        for load in loads { load.cancel() }
      }
    }
  }

  @Test func manyRoutesAndIdleTransportsStayWithinTheBudget() async {
    await #expect(processExitsWith: .success) {
      try await BudgetTests.underLimit(256) {
        let controller = client(RealServer.plain.url)
        try await concurrently(300) { index in
          try await controller.visit(at: nil, .init(connection: .init(keepAlive: .seconds(1 + index))))
        }
        let controllers = (0..<200).map { _ in client(RealServer.plain.url) }
        for controller in controllers + controllers { _ = try await controller.visit() }
      }
    }
  }
}
