import Endpoint
import TestSupport
import TestTraits
import Testing

/// What a peer or a burst may cost the daemon.
@Suite(.serialized, .alone, .timeLimit(.minutes(5))) struct MemoryTests {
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

  @Test(arguments: [false, true]) func keptEventsHoldNoLargeBodies(isSubscribed: Bool) async throws {
    let large = "{\"reason\":\"\(String(repeating: "a", count: 1_000_000))\"}"
    let server = try ScriptedServer { request, peer in
      peer.respond(401, json: request.number == 1 ? #"{"reason":"no"}"# : large)
    }
    let controller = client(server.url)
    let early = isSubscribed ? controller.events : nil
    let notified = EventRecorder(controller)
    for _ in 0..<2 { _ = try await failure(as: Rejected.self) { try await controller.load(raw()) } }
    let kept = try await (early ?? controller.events).prefix(2).all().compactMap { $0.error as? Rejected }
    #expect(kept.map(\.serverError?.reason?.count) == [2, nil])
    #expect(kept[1].body.isEmpty)
    #expect((notified.events[1].error as? Rejected)?.body.count == large.count)
  }

  @Test func anErrorBodyIsDecodedOnlyOnce() async throws {
    struct Counting: EndpointServerError {
      static let count = Shared(0)
      var error, reason, detail: String?

      init(from decoder: any Decoder) throws {
        Self.count.increment()
        _ = try [Int8](from: decoder)
      }
    }
    let server = try ScriptedServer.json("[" + String(repeating: "1,", count: 5000) + "300]", status: 500)
    let controller = EndpointController<Counting>(defaultServerUrl: server.url)
    #expect(
      try await failure(as: ResponseError<Counting>.self) { try await controller.load(raw()) }.serverError
        == nil)
    #expect(Counting.count.value == 1)
  }

  @Test func theProcessShrinksAfterABurst() async {
    await #expect(processExitsWith: .success) {
      // Through these hooks the testing library keeps a backtrace of each error that is thrown.
      for hook in ["_swift_willThrow", "_swift_willThrowTypedImpl"] {
        dlsym(dlopen(nil, RTLD_NOW), hook)?.storeBytes(of: 0, as: Int.self)
      }
      let gate = DispatchSemaphore(value: 0)
      let server = try ScriptedServer { _, peer in
        gate.wait()
        peer.respond()
      }
      let transport = CurlTransport(maxConnectionsPerHost: 1)
      let controller = Controller(defaultServerUrl: server.url, transport: transport)
      gate.signal()
      try await controller.load(raw())
      func megabytes() -> Int { ThisProcess.status("RssAnon") / 1024 }
      let before = megabytes()
      let count = ThisProcess.isSanitized ? 5000 : 100_000
      await withDiscardingTaskGroup { group in
        for _ in 0..<count { group.addTask { _ = try? await controller.load(raw()) } }
        try? await eventually(within: 200) { transport.statistics.queued == count - 1 }
        #expect(megabytes() > before + 100 || ThisProcess.isSanitized)
        group.cancelAll()
      }
      try await eventually("the memory to go back") { megabytes() < before + 30 || ThisProcess.isSanitized }
    }
  }
}
