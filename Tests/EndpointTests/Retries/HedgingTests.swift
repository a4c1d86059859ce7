import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct HedgingTests {
  let delay = Duration.milliseconds(30)
  let hangUps = Shared(0)

  func stallingOnce() throws -> ScriptedServer {
    try ScriptedServer { [hangUps] request, peer in
      guard request.number == 1 else { return peer.respond(200, ["Cache-Control": "max-age=60"], json: "2") }
      peer.hang()
      hangUps.increment()
    }
  }

  func api(_ server: ScriptedServer, over base: any HTTPTransport = CurlTransport()) throws -> EndpointClient
  {
    try EndpointClient(baseURL: "\(server.url)", transport: base.hedging(after: delay))
  }

  @Test(arguments: [false, true]) func theSecondAnswerWinsAndTheFirstIsCancelled(isStream: Bool) async throws
  {
    let server = try stallingOnce()
    let api = try api(server)
    #expect(try await (isStream ? api.stream("").lines.all().joined() : api.get("", as: String.self)) == "2")
    try await eventually("the loser's end") { hangUps.value == 1 }
    #expect(server.requests.count == 2)
  }

  @Test func theWinnerIsCached() async throws {
    let server = try stallingOnce()
    let api = try api(server, over: CurlTransport(cache: .memory(maxBytes: 1 << 20)))
    for _ in 1...2 { #expect(try await api.get("", as: Int.self) == 2) }
    #expect(server.requests.count == 2)
  }

  @Test(arguments: [
    (RequestMethod.get, 503), (.get, 429), (.get, 403), (.delete, 404), (.put, 412), (.get, 0),
  ])
  func aQuickFailureDoesNotWin(method: RequestMethod, status: Int) async throws {
    let isRefused = Shared(false)
    let server = try ScriptedServer { request, peer in
      guard request.number == 1 else {
        status == 0 ? peer.reset() : peer.respond(status)
        isRefused.value = true
        return
      }
      while !isRefused.value { peer.pause(0.01) }
      peer.pause(0.1)
      peer.respond(json: "1")
    }
    #expect(try await api(server).load(raw(method: method)).text == "1")
  }

  @Test func ofTwoFailuresTheFirstRequestsIsGiven() async throws {
    let server = try ScriptedServer { request, peer in
      peer.pause(request.number == 1 ? 0.5 : 0)
      peer.respond(request.number == 1 ? 400 : 503)
    }
    #expect(try await failure(as: Rejected.self) { try await api(server).get("") }.statusCode == 400)
    #expect(server.requests.count == 2)
  }

  @Test func whatIsUnsafeOrLargeIsSentOnce() async throws {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.15)
      peer.respond(json: "1")
    }
    let (api, file) = (try api(server), try Fixtures.newFolder() / "file")
    try await api.post("")
    try await api.get("", options: .init(isSafeToRepeat: false))
    try await api.download("", to: file)
    try await api.put("", body: .file(file))
    #expect(server.requests.count == 4)
  }

  @Test func aLoserMarksNoReplicaDownAndPostsNoEvent() async throws {
    let (stalling, healthy) = (try stallingOnce(), try ScriptedServer.json("3"))
    let api = try api(
      stalling,
      over: CurlTransport().balancing(
        across: [stalling.url, healthy.url], policy: .init(preference: .givenOrder)))
    let recorder = EventRecorder(api)
    #expect(try await api.get("", as: Int.self) == 3)
    _ = try await api.get("")
    #expect(stalling.requests.count >= 2)
    #expect(recorder.kinds == [])
  }

  @Test func extraRequestsStayWithinATenth() async throws {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.1)
      peer.respond()
    }
    let api = try api(server)
    try await concurrently(20) { _ in for _ in 1...10 { try await api.get("") } }
    #expect((211...230).contains(server.requests.count))
  }

  @Test func aRequestThatWaitsOnOurSideIsNotHedged() async throws {
    let server = try ScriptedServer.json()
    let api = try EndpointClient(
      baseURL: "\(server.url)",
      transport: CurlTransport().rateLimited(perSecond: 2, burst: 1).hedging(after: .milliseconds(400)))
    try await concurrently(4) { _ in try await api.get("") }
    #expect(server.requests.count == 4)
  }

  @Test func aRefusalIsNotHeldUpByAHedgeThatWaitsItsTurn() async throws {
    let server = try ScriptedServer { _, peer in
      peer.pause(0.2)
      peer.respond(429, ["Retry-After": "100"])
    }
    let api = try api(server, over: CurlTransport().rateLimited(perSecond: 0.01, burst: 1))
    #expect(try await failure(as: Rejected.self) { try await api.get("") }.statusCode == 429)
    #expect(server.requests.count == 1)
  }

  @Test func aTransportThatAsksNoHooksIsHedgedToo() async throws {
    struct Stalling: HTTPTransport {
      func send(_ request: TransportRequest) async throws -> TransportResponse {
        if request.tags["hedge"] == nil { try await Task.sleep(for: .seconds(200)) }
        return TransportResponse(statusCode: 200, body: "2".bytes)
      }
    }
    let api = try EndpointClient(baseURL: "http://a.test", transport: Stalling().hedging(after: delay))
    #expect(try await api.get("", as: Int.self) == 2)
  }

  @Test(arguments: [false, true]) func aTokenIsFetchedOnce(isOwnSource: Bool) async throws {
    let server = try ScriptedServer { request, peer in
      if request.target == "/token" { peer.pause(0.3) }
      peer.respond(json: #"{"access_token":"a"}"#)
    }
    let hedging = CurlTransport().hedging(after: delay)
    let transport: any HTTPTransport =
      isOwnSource
      ? hedging.authorizing(origin: server.url) { [url = server.url] in
        try await EndpointClient(baseURL: "\(url)", transport: hedging).get("token")
        return AccessToken("a")
      }
      : hedging.authorizing(
        origin: server.url,
        source: .clientCredentials(tokenURL: server.url / "token", clientID: "a", clientSecret: "b"))
    try await EndpointClient(baseURL: "\(server.url)", transport: transport).get("")
    #expect(server.requests.count { $0.target == "/token" } == 1)
  }

  @Test func anEventIsPostedIfTheHedgeTakesTheLastReplicaDown() async throws {
    let servers = try (1...2).map { _ in try ScriptedServer { _, peer in peer.hang() } }
    let api = try api(servers[0], over: CurlTransport().balancing(across: servers.map(\.url)))
    let recorder = EventRecorder(api)
    _ = try await failure {
      try await api.get("", options: .init(timeouts: Timeouts(total: .milliseconds(500))))
    }
    #expect(servers.map(\.requests.count) == [1, 1])
    #expect(recorder.kinds == [.notResponding])
  }
}
