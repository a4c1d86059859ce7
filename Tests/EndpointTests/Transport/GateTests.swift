import Endpoint
import TestSupport
import TestTraits
import Testing

/// Hooks are asked when a hop has its connection, over real sockets.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct GateTests {
  struct Refused: Error {}

  /// Lets a hop go while it is open, and signs with the number of its asking.
  final class Door: HopSigner {
    let signerIdentity: [String] = []
    let isOpen = Shared(true)
    let signCount = Shared(0)
    let outcomes = Shared<[Int?]>()

    func check(_ hop: TransportRequest) throws { if !isOpen.value { throw Refused() } }
    func sign(_ hop: inout TransportRequest) { hop.headers["X-Signature"] = "\(signCount.increment())" }

    func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) {
      outcomes.append(try? outcome.get().statusCode)
    }
  }

  /// A rate limit from the public API: one hop for each ticket.
  final class Tickets: HopPacer {
    let count = Shared(0)
    let waitCount = Shared(0)

    func waitForTurn(_ hop: TransportRequest) async throws {
      if waitCount.increment() > 1 { try await eventually { count.value > 0 } }
    }

    func takeTurn(_ hop: TransportRequest) -> Bool {
      count.update { count in
        defer { count = max(0, count - 1) }
        return count > 0
      }
    }
  }

  let isStalled = Shared(true)
  let server: ScriptedServer
  let engine = CurlTransport(maxConnectionsPerHost: 1)

  init() throws {
    server = try ScriptedServer { [isStalled] request, peer in
      while request.target.hasPrefix("/stall") && isStalled.value && peer.isOpen { peer.pause(0.005) }
      peer.respond(request.target == "/stall-429" ? 429 : 200, ["Retry-After": "60"])
    }
  }

  func api(_ transport: any HTTPTransport) -> Controller {
    Controller(defaultServerUrl: server.url, transport: transport)
  }

  func api(adding add: @escaping @Sendable (inout TransportRequest) -> Void) -> Controller {
    api(
      Decorating(engine) { request, base in
        var request = request
        add(&request)
        return try await base.send(request)
      })
  }

  /// Takes the only connection.
  func stall(_ api: Controller, _ path: String = "stall") async throws -> Task<Void, Never> {
    let task = Task { _ = try? await api.load(raw(path)) }
    try await eventually { server.requests.count == 1 }
    return task
  }

  @Test func aHopThatFindsAConnectionIsAskedAboutOnce() async throws {
    let door = Door()
    try await api { $0.addHook(door) }.load(raw())
    #expect(door.signCount.value == 1)
    #expect(door.outcomes.value == [200])
  }

  @Test func aHopThatWaitedIsSignedAgain() async throws {
    let (door, first) = (Door(), try await stall(api(engine)))
    let second = Task { try await api { $0.addHook(door) }.load(raw()) }
    try await eventually { engine.statistics.queued == 1 }
    isStalled.value = false
    _ = await (first.value, try second.value)
    #expect(server.requests.last?.headers["X-Signature"] == "2")
  }

  @Test func aHopThatIsRefusedAfterItsWaitNeverLeaves() async throws {
    let (door, first) = (Door(), try await stall(api(engine)))
    let second = Task { try await api { $0.addHook(door) }.load(raw()) }
    try await eventually { engine.statistics.queued == 1 }
    (door.isOpen.value, isStalled.value) = (false, false)
    await first.value
    await #expect(throws: Refused.self) { try await second.value }
    try await api(engine).load(raw("next"))
    #expect(server.requests.map(\.target) == ["/stall", "/next"])
    #expect(door.outcomes.value == [nil])
    #expect(engine.statistics.inFlight == 0)
  }

  @Test func aHopWithoutATurnGivesItsConnectionBack() async throws {
    let tickets = Tickets()
    let paced = Task { try await api { $0.addHook(tickets) }.load(raw("paced")) }
    try await eventually { tickets.waitCount.value == 2 }
    try await api(engine).load(raw("free"))
    tickets.count.value = 1
    _ = try await paced.value
    #expect(server.requests.map(\.target) == ["/free", "/paced"])
  }

  @Test func aHookCannotSendAHopElsewhere() async throws {
    struct Diverting: HopSigner {
      let signerIdentity: [String] = []
      func sign(_ hop: inout TransportRequest) throws { hop.url = try RequestURL("http://other.localhost") }
    }
    try await expectFailure(.invalidRequest, raw(), by: api { $0.addHook(Diverting()) })
  }

  @Test func hooksRunAboveATransportOfTheUsersOwn() async throws {
    struct Echo: HTTPTransport {
      func send(_ request: TransportRequest) -> TransportResponse {
        TransportResponse(statusCode: 200, body: (request.headers["X-Signature"] ?? "").bytes)
      }
    }
    let transport = Decorating(Echo().retrying()) { request, base in
      var request = request
      request.addHook(Door())
      return try await base.send(request)
    }
    #expect(try await api(transport).load(raw()).text == "1")
  }

  @Test func noRequestInTheQueueLeavesDuringAHold() async throws {
    let api = api(engine.rateLimited(perSecond: 1000, burst: 100))
    let first = try await stall(api, "stall-429")
    let short = TransferOptions(timeouts: Timeouts(total: .seconds(30)))
    let others = (1...49).map { _ in Task { try await failure { try await api.load(raw(short)) } } }
    try await eventually { engine.statistics.queued == 49 }
    isStalled.value = false
    await first.value
    for other in others { #expect(try await other.value.description.contains("Retry-After")) }
    #expect(server.requests.count == 1)
  }

  @Test func cancellingPacedRequestsAtAnyMomentLeavesNoSlotTaken() async throws {
    let api = api(engine.rateLimited(perSecond: 100_000, burst: 10))
    try await concurrently(300) { index in
      let task = Task { try? await api.load(raw()) }
      for _ in 0..<index { await Task.yield() }
      task.cancel()
      _ = await task.value
    }
    try await api.load(raw())
    try await eventually { engine.statistics.inFlight + engine.statistics.queued == 0 }
  }

  @Test func aDecoratorsRequestToAnotherOriginIsNotSigned() async throws {
    let audit = try ScriptedServer.json()
    let auditing = Decorating(engine) { request, base in
      _ = try await base.send(TransportRequest(url: try RequestURL(audit.url)))
      return try await base.send(request)
    }
    let signing = Decorating(auditing.retrying()) { request, base in
      var request = request
      request.addHook(Door())
      return try await base.send(request)
    }
    try await api(signing).load(raw())
    #expect((audit.requests + server.requests).map { $0.headers["X-Signature"] } == [nil, "1"])
  }

  @Test func aRequestThatIsKeptFromAnEarlierLoadIsPacedOnce() async throws {
    let outbox = Shared<[TransportRequest]>()
    let resending = Decorating(engine) { request, base in
      for kept in outbox.value { _ = try await base.send(kept) }
      outbox.append(request)
      return try await base.send(request)
    }
    let api = api(resending.rateLimited(perSecond: 50))
    for _ in 1...2 { try await api.load(raw(TransferOptions(timeouts: Timeouts(total: .seconds(20))))) }
    #expect(server.requests.count == 3)
  }

  @Test func signersDoNotShareAStoredAnswer() async throws {
    struct User: HopSigner {
      let signerIdentity: [String]
      func sign(_ hop: inout TransportRequest) { hop.headers["X-User"] = signerIdentity[0] }
    }
    let site = try ScriptedServer {
      $1.respond(200, ["Cache-Control": "max-age=60"], body: ($0.headers["X-User"] ?? "nobody").bytes)
    }
    let engine = CurlTransport(cache: .memory(maxBytes: 1 << 20))
    for name in ["alice", "bob", "nobody", "alice"] {
      var request = TransportRequest(url: try RequestURL(site.url))
      if name != "nobody" { request.addHook(User(signerIdentity: [name])) }
      #expect(try await engine.send(request).body.text == name)
    }
    #expect(site.requests.count == 3)
  }

  @Test func aHopThatWasSlowToSignObeysAHoldFromMeanwhile() async throws {
    struct Slow: HopSigner {
      let signerIdentity: [String] = []
      let hasBegun = Shared(false), mayEnd = Shared(false)
      func sign(_ hop: inout TransportRequest) async throws {
        hasBegun.value = true
        try await pause(0.06)
        try await eventually { mayEnd.value }
      }
    }
    let (slow, limited) = (Slow(), CurlTransport().rateLimited(perSecond: 1000, burst: 10))
    var request = TransportRequest(
      url: try RequestURL(server.url), options: TransferOptions(timeouts: Timeouts(total: .seconds(30))))
    request.addHook(slow)
    let signing = Task { [request] in try await failure { try await limited.send(request) } }
    try await eventually { slow.hasBegun.value }
    isStalled.value = false
    _ = try? await api(limited).load(raw("stall-429"))
    slow.mayEnd.value = true
    #expect(try await signing.value.description.contains("Retry-After"))
    #expect(server.requests.count == 1)
  }
}
