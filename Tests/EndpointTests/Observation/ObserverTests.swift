import Endpoint
import EndpointChecksums
import TestSupport
import TestTraits
import Testing

/// Writes down all that it hears.
struct Listener: LoadObserver {
  @TaskLocal static var tenant = "nobody"
  let lines = Shared<[String]>()
  let ends = Shared<[(step: LoadStep, outcome: LoadStep.Outcome)]>()
  var header: (name: String, value: String)?

  func willStart(_ step: inout LoadStep) -> String {
    if let header { step.setHeader(header.name, to: "\(header.value)\(step.earlierHopCount)") }
    lines.append("+\(step.kind)")
    return Self.tenant
  }

  func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: String) {
    let failure = outcome.error.map { ($0 as? TransportError).map { " \($0.kind)" } ?? " refused" } ?? ""
    lines.append(
      "-\(step.kind) \(outcome.statusCode ?? 0)\(failure)" + (state == Self.tenant ? "" : " elsewhere"))
    ends.append((step, outcome))
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ObserverTests {
  func once(_ ending: String) -> [String] {
    ["+load", "+attempt", "+hop", "-hop \(ending)", "-attempt \(ending)", "-load \(ending)"]
  }

  @Test(arguments: [false, true]) func eachLoadAttemptAndHopIsHeard(isOutermost: Bool) async throws {
    let server = try ScriptedServer { request, peer in
      request.number == 1
        ? peer.respond(503)
        : request.number == 2
          ? peer.respond(302, ["Location": "/moved?k=v"]) : peer.respond(json: #"{"id":1}"#)
    }
    let (listener, policy) = (Listener(header: ("X-Hop", "n")), RetryPolicy(initialDelay: .milliseconds(20)))
    let transport: any HTTPTransport =
      isOutermost
      ? CurlTransport().retrying(policy).observed(by: listener)
      : CurlTransport().observed(by: listener).retrying(policy)
    let api = try EndpointClient(baseURL: "\(server.url)/v1", transport: transport)
    let plan: Plan = try await Listener.$tenant.withValue("acme") { try await api.get("plans/\(1)") }
    #expect(plan.id == 1)
    #expect(
      listener.lines.value == [
        "+load", "+attempt", "+hop", "-hop 503", "-attempt 503", "+attempt", "+hop", "-hop 302", "+hop",
        "-hop 200", "-attempt 200", "-load 200",
      ])
    #expect(server.requests.map { $0.headers.values(for: "X-Hop") } == [["n0"], ["n1"], ["n2"]])
    let ends = listener.ends.value
    #expect(ends.map(\.step.attempt) == [1, 1, 2, 2, 2, 1])
    #expect(ends.allSatisfy { $0.step.route == "/v1/plans/{}" && $0.step.loadID == ends[0].step.loadID })
    #expect(ends[3].step.url == "\(server.url)/moved?k=REDACTED")
    #expect(ends[5].outcome.duration >= .milliseconds(10))
    #expect(ends[5].outcome.metrics?.bytesReceived == 8)
  }

  @Test func aLoadEndsWithWhatItsCallerGets() async throws {
    let (server, listener) = (
      try ScriptedServer { peerRequest, peer in
        peer.respond(peerRequest.target == "/gone" ? 404 : 200, json: "[]")
      }, Listener()
    )
    let api = try EndpointClient(baseURL: "\(server.url)", transport: CurlTransport().observed(by: listener))
    _ = try await failure(as: Rejected.self) { try await api.get("gone") as Plan }
    _ = try await failure(as: Rejected.self) { try await api.get("list") as Plan }
    _ = try await failure { try await api.get(RequestPath(url: "\(try ScriptedServer.deadURL())")) as Plan }
    _ = try await failure {
      try await api.download(
        "f", to: Fixtures.newFolder() / "f", verify: .sha256(String(repeating: "0", count: 64)))
    }
    try await api.download("f", to: Fixtures.newFolder() / "f")
    _ = try await api.pages("list", of: [Plan].self).all()
    #expect(
      listener.lines.value.filter { $0.hasPrefix("-load") } == [
        "-load 404 refused", "-load 200 refused", "-load 0 notResponding", "-load 0 checksum", "-load 200",
        "-load 200",
      ])
    #expect(
      listener.ends.value.suffix(6).map(\.step.destination) == [
        .file, .file, .file, .memory, .memory, .memory,
      ])
    #expect(Set(listener.ends.value.map(\.step.loadID)).count == 6)
  }

  @Test(arguments: ["200", "200 interrupted", "200 cancelled"]) func aStreamsStepsEndWithItsBody(
    ending: String
  ) async throws {
    let server = try ScriptedServer { _, peer in
      peer.writeHead()
      peer.writeChunk("abc".bytes)
      if ending.hasSuffix("cancelled") { return peer.hang() }
      if ending == "200" { peer.writeChunk(Data()) }
      peer.close()
    }
    let listener = Listener()
    let stream = try await Controller(
      defaultServerUrl: server.url, transport: CurlTransport().observed(by: listener)
    ).stream(raw())
    #expect(listener.lines.value == ["+load", "+attempt", "+hop"])
    if ending.hasSuffix("cancelled") { stream.cancel() } else { _ = try? await stream.all() }
    try await eventually { listener.lines.value.count == 6 }
    #expect(listener.lines.value == once(ending))
    if ending == "200" {
      #expect(listener.ends.value.map { $0.outcome.metrics?.bytesReceived } == [3, 3, 3])
    }
  }

  @Test func twoObserversHearOnceEachWhereverTheyStand() async throws {
    struct Opaque: HTTPTransport {
      let base: any HTTPTransport

      func send(_ request: TransportRequest) async throws -> TransportResponse {
        var request = request
        request.tags["job"] = "7"
        return try await base.send(request)
      }
    }
    let (server, inner, outer) = (try ScriptedServer.json(), Listener(), Listener())
    let transport = Opaque(base: CurlTransport().decoratingHops { Opaque(base: $0) }.observed(by: inner))
      .observed(by: outer)
    try await Controller(defaultServerUrl: server.url, transport: transport).load(raw())
    _ = try await transport.send(TransportRequest(url: RequestURL(server.url)))
    #expect(inner.lines.value == once("200") + once("200"))
    #expect(outer.lines.value == inner.lines.value)
    #expect(inner.ends.value.allSatisfy { $0.step.tags == ["job": "7"] })
  }

  @Test func anObserversHeaderIsCheckedLikeAnyOther() async throws {
    let (server, listener) = (try ScriptedServer.json(), Listener(header: ("X-Hop", "a\r\nEvil: ")))
    try await expectFailure(
      .invalidRequest, raw(at: server.url), by: Controller(transport: CurlTransport().observed(by: listener)))
    #expect(listener.lines.value == once("0 invalidRequest"))
    #expect(server.requests.isEmpty)
  }

  @Test func statisticsHaveEachOriginsFigures() async throws {
    let server = try ScriptedServer { request, peer in
      request.target == "/hang"
        ? peer.hang() : peer.respond(Int(request.target.dropFirst()) ?? 0, body: "12345".bytes)
    }
    let (transport, dead) = (CurlTransport(maxConnectionsPerHost: 1), try ScriptedServer.deadURL())
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    for status in ["200", "404", "503"] {
      _ = try? await controller.load(raw(status, method: .put, body: "ab".bytes))
    }
    _ = try? await controller.load(raw(at: dead))
    let origin = try RequestURL(server.url).origin
    let figures = try #require(transport.statistics.origins[origin])
    #expect(
      [
        figures.requests, figures.clientErrors, figures.serverErrors, figures.connectionsMade,
        figures.connectionsReused,
      ] == [3, 1, 1, 1, 2] as [Int])
    #expect(figures.bytesSent == 6)
    #expect(figures.bytesReceived == 15)
    #expect(figures.totalTime > .zero)
    #expect(try transport.statistics.origins[RequestURL(dead).origin]?.failures == [.notResponding: 1])

    let hanging = (0..<3).map { _ in Task { try await controller.load(raw("hang")) } }
    try await eventually { transport.statistics.origins[origin]?.queued == 2 }
    // A busy origin keeps its place among any number of others.
    for host in 1...300 {
      _ = try? await controller.load(
        raw(at: URL(string: "http://127.1.\(host / 200).\(host % 200 + 1):\(dead.port!)")))
    }
    #expect(transport.statistics.origins.count == 256)
    #expect(transport.statistics.origins[origin]?.inFlight == 1)
    for task in hanging { task.cancel() }
    try await eventually { transport.statistics.origins[origin]?.failures == [.cancelled: 3] }
  }
}
