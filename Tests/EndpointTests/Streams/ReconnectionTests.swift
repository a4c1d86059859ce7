import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ReconnectionTests {
  let server: ScriptedServer
  let quickly = ServerSentEventSequence.Reconnection(delay: .zero, maxFailures: 3)

  init() throws {
    server = try ScriptedServer { request, peer in peer.respond(body: "data: \(request.number)\n\n".bytes) }
  }

  final class Subclass: Endpoint<Data> {}

  @Test(arguments: [false, true]) func eachConnectionGetsTheControllersCurrentToken(isSubclass: Bool)
    async throws
  {
    let controller = client(server.url)
    let endpoint = isSubclass ? Subclass() : raw()
    controller.addAuthBearer(authToken: "one")
    var events = try await controller.stream(endpoint).serverSentEvents(reconnecting: quickly)
      .makeAsyncIterator()
    _ = try await events.next()
    for token in ["two", nil, "three"] {
      if let token { controller.addAuthBearer(authToken: token) } else { controller.removeAuthToken() }
      _ = try await events.next()
    }
    #expect(
      server.requests.map { $0.headers["Authorization"] } == [
        "Bearer one", "Bearer two", nil, "Bearer three",
      ])
  }

  @Test func anEndpointsOwnCredentialsStay() async throws {
    let controller = client(server.url)
    controller.addAuthBearer(authToken: "one")
    _ = try await controller.stream(raw(headers: ["Authorization": "own"])).serverSentEvents(
      reconnecting: quickly
    ).prefix(2).all()
    #expect(server.requests.map { $0.headers["Authorization"] } == ["own", "own"])
  }

  @Test func aPostIsRepeatedOnlyUnderTheRuleOfRetries() async throws {
    let controller = client(server.url)
    func count(_ endpoint: Endpoint<Data>) async throws -> Int {
      try await controller.stream(endpoint).serverSentEvents(reconnecting: quickly).prefix(3).all().count
    }
    #expect(try await count(raw(method: .post)) == 1)
    #expect(try await count(raw(method: .post, headers: ["Idempotency-Key": "k"])) == 3)
    #expect(try await count(raw(method: .post, .init(isSafeToRepeat: true))) == 3)
    let cut = try ScriptedServer.replying("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\ndata: 1\n\n")
    #expect(
      try await failure { try await count(raw(at: cut.url, method: .post)) }.description.contains(
        "isSafeToRepeat"))
    #expect(cut.requests.count == 1)
  }

  @Test(
    arguments: ["application/json", "text/event-stream"],
    [
      #"{"error":{"message":"quota of hushkey"}}"#, "{\n\"message\": \"quota of hushkey\"\n}\n\n",
      "quota of hushkey",
    ])
  func anErrorWithStatus200IsNotAQuietStream(type: String, body: String) async throws {
    let server = try ScriptedServer.json(body, headers: ["Content-Type": type])
    let api = try EndpointClient(
      baseURL: "\(server.url)",
      transport: CurlTransport().authorizing(origin: server.url) { AccessToken("hushkey") })
    for reconnection in [nil, quickly] {
      let error = try await failure {
        try await api.stream("").serverSentEvents(reconnecting: reconnection).all()
      }
      #expect(error.kind == .invalidResponse)
      #expect(error.description.hasSuffix("not an event stream (quota of REDACTED)"))
    }
  }

  @Test(arguments: ["", "\r\n", "\u{FEFF}: ping\n\nretry: 5\n\n", "data: cut"]) func aQuietStreamEndsQuietly(
    body: String
  ) async throws {
    let server = try ScriptedServer.json(body)
    #expect(try await client(server.url).stream("").serverSentEvents.all().isEmpty)
  }

  @Test(arguments: ["no-cache", "max-age=60"]) func storedEventsComeOnlyOnce(directive: String) async throws {
    let server = try ScriptedServer {
      $1.respond(200, ["Cache-Control": directive], body: "data: 1\n\n".bytes)
    }
    let options = TransferOptions().with { $0.cache.lastGoodAnswer = Timeouts.never }
    let api = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport(options: options, cache: .memory(maxBytes: 1 << 20)))
    _ = try await api.stream("").all()
    server.stop()
    var events = try await api.stream("").serverSentEvents(
      reconnecting: .init(delay: .milliseconds(10), maxFailures: 2)
    ).makeAsyncIterator()
    #expect(try await events.next()?.data == "1")
    #expect(try await failure { try await events.next() }.kind == .notResponding)
  }

  @Test(arguments: [
    (429, "Retry-After"), (503, "Retry-After"), (403, "Retry-After"), (429, "X-RateLimit-Reset"),
  ]) func aRefusalsWaitIsKept(status: Int, header: String) async throws {
    let times = Shared<[ContinuousClock.Instant]>()
    let server = try ScriptedServer { request, peer in
      times.append(.now)
      guard request.number != 2 else { return peer.respond(status, [header: "0.4"]) }
      peer.respond(body: "data: x\n\n".bytes)
    }
    _ = try await client(server.url).stream(raw()).serverSentEvents(reconnecting: quickly).prefix(2).all()
    #expect(times.value[2] - times.value[1] >= .milliseconds(400))
  }

  @Test func theWaitOfATokensServerIsKept() async throws {
    let issuer = try ScriptedServer { request, peer in
      guard request.number != 2 else { return peer.respond(503, ["Retry-After": "1"]) }
      peer.respond(json: #"{"access_token": "t\#(request.number)"}"#)
    }
    let server = try ScriptedServer { request, peer in
      request.number == 2 ? peer.respond(401) : peer.respond(body: "data: x\n\n".bytes)
    }
    let api = try EndpointClient(
      baseURL: "\(server.url)",
      credentials: .token(.clientCredentials(tokenURL: issuer.url, clientID: "a", clientSecret: "b")))
    let events = try await api.stream("").serverSentEvents(
      reconnecting: .init(delay: .milliseconds(10), maxFailures: 3))
    #expect(try await events.prefix(2).all().count == 2)
  }
}
