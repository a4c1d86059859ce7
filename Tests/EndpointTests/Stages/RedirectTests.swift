import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RedirectTests {
  func redirecting(_ status: Int, to location: String) throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      if request.number == 1 {
        peer.respond(status, ["Location": location], json: "moved")
      } else {
        peer.respond(json: "1")
      }
    }
  }

  @Test(arguments: [
    (302, "POST", "GET"), (303, "POST", "GET"), (307, "POST", "POST"),
    (308, "POST", "POST"),
    (301, "PUT", "PUT"), (302, "DELETE", "DELETE"), (303, "PUT", "GET"),
  ])
  func methodAndBodyFollowTheStatus(status: Int, method: String, next: String) async throws {
    let server = try redirecting(status, to: "../there?a=b c")
    let response = try await client(server.url).response(
      Endpoint<Data>(
        pathPrefix: "x/y/z", method: .init(rawValue: method), formParams: ["x": "1"],
        headers: ["X-Api-Key": "k"]))
    let second = server.requests[1]
    #expect(
      (second.method, second.target, second.body.text) == (
        next, "/x/there?a=b%20c", next == "GET" ? "" : "x=1"
      ))
    #expect((second.headers["Content-Type"] == nil) == (next == "GET") && second.headers["X-Api-Key"] == "k")
    #expect(
      response.payload.text == "1" && response.metrics.redirectCount == 1
        && response.redirectedURL?.path == "/x/there")
    #expect(server.connectionCount == 1)
  }

  @Test func aPostThatHasMovedIsNotTurnedIntoAGet() async throws {
    let server = try redirecting(301, to: "/charges/")
    let error = try await expectFailure(.redirect, raw("charges", at: server.url, method: .post))
    #expect(error.description.contains("\(server.url)/charges/ (301)"), "\(error)")
    #expect(server.requests.map(\.method) == ["POST"])
  }

  @Test(arguments: [
    "ftp://127.0.0.1/x", "file:///etc/hostname", "http://", "http://a b/", "http://a\\@127.0.0.1/",
  ])
  func aBadTargetIsRefused(location: String) async throws {
    let server = try redirecting(302, to: location)
    #expect(try await expectFailure(.redirect, raw(at: server.url)).requestWasSent)
  }

  @Test(arguments: [(nil, 11), (2, 3), (0, 1)] as [(Int?, Int)]) func redirectsAreLimited(
    limit: Int?, requests: Int
  ) async throws {
    let server = try ScriptedServer.json(status: 302, headers: ["Location": "/"])
    try await expectFailure(.redirect, raw(at: server.url, .init(maxRedirects: limit)))
    #expect(server.requests.count == requests)
  }

  @Test func aRedirectCanComeBackUnfollowed() async throws {
    let server = try redirecting(302, to: "/next")
    let response = try await client(server.url).response(
      Endpoint<Data>(statusCodes: 200..<400, options: .init(followsRedirects: false)))
    #expect(
      response.statusCode == 302 && response.headers["Location"] == "/next"
        && response.payload.text == "moved")
  }

  @Test func aRedirectsEndlessBodyIsNotRead() async throws {
    let server = try ScriptedServer { request, peer in
      if request.number == 2 { return peer.respond(json: "1") }
      peer.writeHead(302, ["Location": "/end"])
      while peer.writeChunk(Data(count: 10_000)) {}
    }
    #expect(try await client(server.url).load(raw()).text == "1")
  }

  @Test(arguments: Way.allCases) func aHopDecoratorSeesEachHop(way: Way) async throws {
    let target = try ScriptedServer.json("1")
    let server = try redirecting(307, to: "\(target.url)/end")
    let seen = Shared<[String]>()
    let transport = CurlTransport().decoratingHops { hop in
      Decorating(hop) { request, hop in
        var request = request
        request.headers["X-Hop"] = request.url.path
        request.hasCrossedOrigins = false
        let response = try await hop.send(request)
        seen.append("\(response.statusCode) \(request.destination)")
        return response
      }
    }
    #expect(
      try await way.load(by: Controller(defaultServerUrl: server.url, transport: transport)).text == "1")
    #expect(seen.value == ["307", "200"].map { $0 + (way == .memory ? " memory" : " stream") })
    #expect(target.requests.map { $0.headers["X-Hop"] } == ["/end"])
  }

  @Test func whatAHopDecoratorAddsIsChecked() async throws {
    let server = try ScriptedServer.json()
    let transport = CurlTransport().decoratingHops { hop in
      Decorating(hop) { request, hop in
        var request = request
        request.headers["X-Hop"] = "a\r\nb: c"
        return try await hop.send(request)
      }
    }
    try await expectFailure(.invalidRequest, raw(at: server.url), by: Controller(transport: transport))
    #expect(server.connectionCount == 0)
  }

  @Test(arguments: Way.allCases) func metricsAddUpOverHops(way: Way) async throws {
    let server = try ScriptedServer { request, peer in
      peer.pause(0.05)
      peer.respond(request.number < 3 ? 302 : 200, ["Location": "/"], json: "1")
    }
    let entries = Shared<[LogEntry]>()
    _ = try await way.load(by: client(server.url, log: entries.append))
    let metrics = try #require(entries.value.first?.metrics)
    #expect(entries.value.count == 1)
    #expect(metrics.redirectCount == 2)
    #expect(metrics.firstByte >= .milliseconds(150))
    #expect(metrics.bytesReceived == 1)
  }

  @Test func aRedirectUnderWayFinishesDuringAShutdown() async throws {
    let gate = DispatchSemaphore(value: 0)
    let server = try ScriptedServer { request, peer in
      if request.number == 1 { gate.wait() }
      peer.respond(request.number < 4 ? 302 : 200, ["Location": "/"], json: "1")
    }
    let transport = CurlTransport()
    let load = Task { try await Controller(transport: transport).load(raw(at: server.url)) }
    try await eventually { server.requests.count == 1 }
    let shutdown = Task { await transport.shutdown(gracePeriod: Timeouts.never) }
    try await transport.transportContext.shutdown?.wait()
    gate.signal()
    #expect(try await load.value.text == "1")
    await shutdown.value
  }

  @Test func aLocationsOwnCredentialsAreNotSent() async throws {
    let target = try ScriptedServer.json()
    let server = try redirecting(302, to: "http://u:p@127.0.0.1:\(target.port)/")
    try await client().load(raw(at: URL(string: "http://me:hush@127.0.0.1:\(server.port)")))
    #expect(server.requests[0].headers["Authorization"] != nil)
    #expect(target.requests[0].headers["Authorization"] == nil)
  }

  @Test func theHopThatFailedIsNamedAndCharged() async throws {
    let dead = try ScriptedServer.deadURL()
    let healthy = try ScriptedServer { request, peer in
      peer.respond(request.target == "/own" ? 200 : 302, ["Location": "\(dead)/next?key=hush"])
    }
    let entries = Shared<[LogEntry]>()
    let policy = RetryPolicy(maxAttempts: 1, circuitBreaker: .init(failureThreshold: 2))
    let controller = Controller(
      defaultServerUrl: healthy.url, transport: CurlTransport().retrying(policy), log: entries.append)
    let events = EventRecorder(controller)
    let hop = "\(dead)/next?key=REDACTED"
    for round in 1...3 {
      let error = try await failure { try await controller.load(raw("first")) }
      #expect(error.url == "\(healthy.url)/first")
      #expect(error.redirectedURL == hop)
      #expect(error.requestWasSent)
      #expect(error.description.contains("redirected to \(hop)"))
      #expect(error.description.contains("circuit breaker") == (round == 3))
    }
    try await controller.load(raw("own"))
    #expect(events.events.map(\.redirectedURL) == [hop, hop, hop])
    #expect(entries.value.map(\.redirectedURL) == [hop, hop, hop, nil])
    #expect(
      try await failure { try await controller.load(raw(at: dead)) }.description.contains("circuit breaker"))
  }

  @Test(arguments: Way.allCases) func aLastHopsRefusalOrCutBodyNamesIt(way: Way) async throws {
    let target = try ScriptedServer { request, peer in
      guard request.number == 2 else { return peer.respond(404) }
      peer.writeHead(length: 10)
      peer.write("half")
      peer.close()
    }
    let server = try ScriptedServer.json(status: 302, headers: ["Location": "\(target.url)/hush"])
    let controller = client(server.url, .init(hasSecretPath: true))
    #expect(
      try await failure(as: Rejected.self) { try await way.load(by: controller) }.redirectedURL
        == "\(target.url)/REDACTED")
    #expect(
      try await failure { try await way.load(by: controller) }.redirectedURL == "\(target.url)/REDACTED")
  }

  @Test(
    arguments: [([0xE9], "%E9"), ([0xC3, 0xA9], "%C3%A9"), ([0xC3, 0xA9, 0xFF], "%C3%A9%FF")]
      as [([UInt8], String)])
  func aLocationsOrLinksBytesGoBackAsTheyCame(bytes: [UInt8], escaped: String) async throws {
    let server = try ScriptedServer { request, peer in
      guard request.target.hasPrefix("/caf") else {
        let url = "/caf".bytes + bytes + "?q=".bytes + bytes
        let line =
          request.target == "/r"
          ? "302 Found\r\nLocation: ".bytes + url : "200 OK\r\nLink: <".bytes + url + ">; rel=next".bytes
        peer.write("HTTP/1.1 ".bytes + line + "\r\nContent-Length: 3\r\n\r\n[1]".bytes)
        return
      }
      peer.respond(json: "[2]")
    }
    try await client(server.url).load(raw("r"))
    _ = try await client(server.url).pages(CodableEndpoint<[Int]>()).all()
    #expect(
      server.requests.map(\.target) == [
        "/r", "/caf\(escaped)?q=\(escaped)", "/", "/caf\(escaped)?q=\(escaped)",
      ])
  }
}
