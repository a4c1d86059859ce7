import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ReplicaTests {
  let clock = JumpingClock()
  let inOrder = BalancingPolicy(preference: .givenOrder)

  func balanced(
    _ urls: [URL], _ policy: BalancingPolicy = BalancingPolicy(), engine: CurlTransport = CurlTransport()
  ) -> Controller {
    Controller(
      defaultServerUrl: urls[0], transport: engine.balancing(across: urls, policy: policy, clock: clock))
  }

  @Test func theLeastBusyIsPreferredAndAnOpenStreamCounts() async throws {
    let servers = try (1...3).map { _ in
      try ScriptedServer { request, peer in
        guard request.target == "/stream" else { return peer.respond() }
        peer.writeHead()
        peer.hang()
      }
    }
    let api = balanced(servers.map(\.url))
    let stream = try await api.stream("stream")
    for _ in 1...10 { try await api.load(raw()) }
    #expect(servers.map(\.requests.count) == [1, 5, 5])
    stream.cancel()
    try await eventually {
      try await api.load(raw())
      return servers[0].requests.count > 1
    }
  }

  @Test func aStreamThatOutlastsItsTotalMarksNoReplicaDown() async throws {
    let endless = try ScriptedServer { _, peer in
      peer.writeHead()
      while peer.writeChunk("a".bytes) { peer.pause(0.02) }
    }
    let engine = CurlTransport()
    let api = balanced([endless.url, try ScriptedServer.json().url], inOrder, engine: engine)
    let stream = try await api.stream(raw(.init(timeouts: Timeouts(total: .seconds(1)))))
    #expect(try await failure { for try await _ in stream {} }.timeout == .total)
    #expect(engine.statistics.replicaOutages == 0)
  }

  @Test func aFailedReplicaRestsAndIsThenTriedWithOneRequest() async throws {
    let isWell = Shared(false)
    let first = try ScriptedServer { _, peer in
      peer.pause(0.2)
      peer.respond(isWell.value ? 200 : 503)
    }
    let second = try ScriptedServer.json()
    let api = balanced([first.url, second.url], inOrder)
    try await api.load(raw())
    for (wait, expected) in [(4, 1), (1, 2), (9, 2), (1, 3)] {
      isWell.value = expected == 3
      try await clock.sleep(for: .seconds(wait))
      try await concurrently(5) { _ in try await api.load(raw()) }
      #expect(first.requests.count == expected)
    }
    try await api.load(raw())
    #expect(first.requests.count == 4)
  }

  @Test func aPOSTMovesOnlyIfItNeverLeftAndOnlyAWholeOutageIsAnEvent() async throws {
    let (lossy, good) = (try ScriptedServer { _, peer in peer.close() }, try ScriptedServer.json())
    let api = balanced([try ScriptedServer.deadURL(), lossy.url, good.url], inOrder)
    let recorder = EventRecorder(api)
    #expect(try await failure { try await api.load(raw(method: .post)) }.requestWasSent)
    #expect(lossy.requests.count == 1)
    #expect(good.requests.isEmpty)
    try await api.load(raw(method: .post))
    #expect(recorder.kinds.isEmpty)
    good.stop()
    #expect(try await failure { try await api.load(raw()) }.description.contains("3 replicas were tried"))
    #expect(recorder.kinds == [.notResponding])
  }

  @Test func requestsThatStillWaitLeaveAReplicaThatFails() async throws {
    let (frozen, good) = (try ScriptedServer.silent(), try ScriptedServer.json())
    let engine = CurlTransport(
      options: TransferOptions(timeouts: Timeouts(firstByte: .milliseconds(500))), maxConnectionsPerHost: 1)
    let api = balanced([frozen.url, good.url], inOrder, engine: engine)
    let failures = try await concurrently(10) { _ in (try? await api.load(raw(method: .post))) == nil }.count
    { $0 }
    // The first in line gets its turn just before the failure is known.
    #expect((1...2).contains(failures))
    #expect(frozen.requests.count == failures)
  }

  @Test func aReplicaThatHoldsRequestsForTooLongIsPassedOver() async throws {
    let (held, good) = (
      try ScriptedServer.json(status: 429, headers: ["Retry-After": "600"]), try ScriptedServer.json()
    )
    let api = Controller(
      defaultServerUrl: held.url,
      transport: CurlTransport().rateLimited(perSecond: 1000).balancing(across: [held.url, good.url]))
    _ = try await failure(as: Rejected.self) { try await api.load(raw()) }
    for _ in 1...6 { try await api.load(raw(method: .post)) }
    #expect(held.requests.count == 1)
  }

  @Test func aRefusalStandsIfNoOtherAnswers() async throws {
    let busy = try ScriptedServer.json(status: 503)
    let api = balanced([busy.url, try ScriptedServer.deadURL()], inOrder)
    let recorder = EventRecorder(api)
    #expect(try await failure(as: Rejected.self) { try await api.load(raw()) }.statusCode == 503)
    #expect(recorder.kinds.isEmpty)
  }

  @Test func pathsMoveWithTheirBaseAndOtherURLsStay() async throws {
    let (first, second) = (try ScriptedServer.json(status: 502), try ScriptedServer.json())
    let api = balanced([first.url / "v1", second.url / "api/v1/"], inOrder)
    try await api.get("a b/\("c/d")", query: ["q": "+"])
    #expect(second.requests.map(\.target) == ["/api/v1/a%20b/c%2Fd?q=%2B"])
    #expect(
      try await failure(as: Rejected.self) { try await api.load(raw("v10", at: first.url)) }.statusCode == 502
    )
  }

  @Test(arguments: [false, true]) func replicasAreOneOriginForCredentials(isTokenInside: Bool) async throws {
    let outsider = try ScriptedServer.json()
    let leader = try ScriptedServer { [url = outsider.url] request, peer in
      peer.respond(request.target == "/out" ? 307 : 200, ["Location": "\(url)"])
    }
    let follower = try ScriptedServer { [url = leader.url] request, peer in
      peer.respond(307, ["Location": "\(url)\(request.target)"])
    }
    let urls = [try ScriptedServer.deadURL(), follower.url, leader.url]
    let transport: any HTTPTransport =
      isTokenInside
      ? CurlTransport().authorizing(origin: urls[0]) { AccessToken("t") }.balancing(
        across: urls, policy: inOrder)
      : CurlTransport().balancing(across: urls, policy: inOrder).authorizing(origin: urls[0]) {
        AccessToken("t")
      }
    let api = try EndpointClient(baseURL: "\(urls[0])", headers: ["X-Key": "k"], transport: transport)
    try await api.get("in")
    try await api.get(RequestPath(url: "\(leader.url)/out"))
    for request in follower.requests + leader.requests {
      #expect(request.headers["Authorization"] == "Bearer t")
      #expect(request.headers["X-Key"] == "k")
    }
    #expect(outsider.requests.map { [$0.headers["Authorization"], $0.headers["X-Key"]] } == [[nil, nil]])
  }

  @Test func aDownloadResumesAtAnotherReplica() async throws {
    let body = SeededRandom.bytes(400_000)
    let servers = [try FileServer(body), try FileServer(body)]
    servers[0].state.update { $0.cutAfter = 200_000 }
    let file = try Fixtures.newFolder() / "file"
    try await balanced(servers.map(\.url), inOrder).load(FileDownloadEndpoint(destination: file))
    #expect(file.contents == body)
    #expect(try #require(servers[1].starts.first) ?? 0 > 100_000)
  }

  @Test func eachAddressOfOneNameIsAReplica() async throws {
    let first = try ScriptedServer { _, peer in peer.respond() }
    let second = try ScriptedServer(address: "127.0.0.2", port: first.port) { _, peer in peer.respond() }
    let options = TransferOptions(
      connection: ConnectionOptions(addresses: ["pods.test": ["127.0.0.1", "127.0.0.3", "127.0.0.2"]]))
    let api = balanced(
      [URL(string: "http://pods.test:\(first.port)")!], engine: CurlTransport(options: options))
    for _ in 1...10 { try await api.load(raw(method: .post)) }
    #expect([first, second].map(\.requests.count) == [5, 5])
    #expect(second.requests[0].headers["Host"] == "pods.test:\(first.port)")
  }

  @Test func oldNewsChangesNoReplicasHealth() throws {
    var table = ReplicaTable(policy: BalancingPolicy())
    table.setNames(["a"])
    var turns = try (1...3).map { _ in
      try #require({ table.begin(avoiding: [], canMove: true, triesResting: true, at: 0) }())
    }
    #expect(table.judge(&turns[0], .failed(byTimeout: true), at: 1) == .wentDown(rest: 5 * .second))
    #expect(table.judge(&turns[1], .failed(byTimeout: true), at: 2) == nil)
    #expect(table.judge(&turns[2], .answered, at: 3) == nil)
    #expect(!table.hasReplicaUp)
  }

  @Test func requestsAvoidAReplicaThatIsHeld() async throws {
    let servers = [try ScriptedServer { $1.respond(429, ["Retry-After": "200"]) }, try ScriptedServer.json()]
    let transport = CurlTransport(maxConnectionsPerHost: 1).rateLimited(perSecond: 1000)
      .balancing(across: servers.map(\.url), policy: BalancingPolicy(preference: .givenOrder))
    let api = Controller(defaultServerUrl: servers[0].url, transport: transport)
    try await concurrently(20) { _ in try? await api.load(raw(method: .post)) }
    #expect(servers.map(\.requests.count) == [1, 19])
  }

  @Test func twoAttemptsOfOneLoadGoToDifferentReplicas() async throws {
    let servers = [try ScriptedServer { $1.hang() }, try ScriptedServer.json()]
    let balanced = CurlTransport().balancing(
      across: servers.map(\.url), policy: BalancingPolicy(preference: .givenOrder))
    let twice = Decorating(balanced) { request, base in
      let first = Task { try await base.send(request) }
      defer { first.cancel() }
      try await eventually { servers[0].requests.count == 1 }
      return try await base.send(request)
    }
    try await Controller(defaultServerUrl: servers[0].url, transport: twice).load(raw())
  }

  @Test func aStoredRedirectToADeadReplicaIsAskedForAgain() async throws {
    let servers = try (1...2).map { _ in
      try ScriptedServer { request, peer in
        guard request.target == "/link" else { return peer.respond() }
        peer.respond(
          302, ["Location": "http://\(request.headers["Host"]!)/target", "Cache-Control": "max-age=60"])
      }
    }
    let transport = CurlTransport(cache: .memory(maxBytes: 1 << 20)).balancing(across: servers.map(\.url))
    let api = Controller(defaultServerUrl: servers[0].url, transport: transport)
    try await api.load(raw("link"))
    servers[0].stop()
    for _ in 1...4 { try await api.load(raw("link")) }
  }
}
