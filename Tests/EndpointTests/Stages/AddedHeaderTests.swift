import Endpoint
import EndpointSigning
import TestSupport
import TestTraits
import Testing

/// Sets one header on each hop.
struct HeaderSetter: LoadObserver {
  let name: String
  let value: Shared<String>
  var crossesOrigins = false

  func willStart(_ step: inout LoadStep) {
    step.setHeader(name, to: value.value, crossesOrigins: crossesOrigins)
  }
  func didEnd(_ step: LoadStep, with outcome: LoadStep.Outcome, state: Void) {}
}

/// Headers that the caller did not write itself follow the same rules as those that it did.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct AddedHeaderTests {
  let signer = AWSSigner(
    region: "here", credentials: AWSCredentials(accessKeyID: "id", secretAccessKey: "key"))
  let home: ScriptedServer
  let away: ScriptedServer

  /// `/redirect` and `/link` lead away, and from there back to `/chosen`.
  init() throws {
    let homeURL = Shared("")
    @Sendable func lead(_ request: WireRequest, _ peer: Peer, to url: String) {
      if request.target == "/redirect" { return peer.respond(307, ["Location": url]) }
      peer.respond(
        200, request.target == "/link" ? ["Link": "<\(url)>; rel=next"] : [:], json: "[\(peer.socket)]")
    }
    away = try ScriptedServer { lead($0, $1, to: homeURL.value + "/chosen") }
    home = try ScriptedServer { [url = away.url] in lead($0, $1, to: "\(url)\($0.target)") }
    homeURL.value = "\(home.url)"
  }

  /// Which of the three requests on each way had the header.
  func presence(of name: String, through transport: any HTTPTransport) async throws -> [[Bool]] {
    let controller = Controller(defaultServerUrl: home.url, transport: transport)
    try await controller.delete("redirect")
    _ = try await controller.pages("link", of: [Int].self).all()
    return [0, 1].map { way in
      [home.requests[2 * way], away.requests[way], home.requests[2 * way + 1]].map { $0.headers[name] != nil }
    }
  }

  @Test(arguments: [false, true]) func anObserversHeaderCrossesOriginsOnlyIfItAsks(asks: Bool) async throws {
    let observer = HeaderSetter(name: "baggage", value: Shared("user=7"), crossesOrigins: asks)
    let found = try await presence(of: "baggage", through: CurlTransport().observed(by: observer))
    #expect(found == [[true, asks, asks], [true, asks, asks]])
  }

  @Test func aURLThatAnotherServerChoseIsNotSigned() async throws {
    let transport = CurlTransport().signing(origin: home.url, with: signer)
    let found = try await presence(of: "Authorization", through: transport)
    #expect(found == [[true, false, false], [true, false, false]])
  }

  @Test func norDoesItGetAToken() async throws {
    let transport = CurlTransport().authorizing(origin: home.url) { AccessToken("t") }
    let found = try await presence(of: "Authorization", through: transport)
    #expect(found == [[true, false, false], [true, false, false]])
  }

  @Test func anObserversHeaderIsSigned() async throws {
    let transport = CurlTransport().signing(origin: home.url, with: signer)
      .observed(by: HeaderSetter(name: "x-amz-meta-a", value: Shared("1")))
    try await Controller(defaultServerUrl: home.url, transport: transport).put("key")
    #expect(home.requests[0].headers["Authorization"]?.contains(";x-amz-meta-a") == true)
  }

  @Test(arguments: ["Authorization", "X-Tenant"], ["Vary", "X-Silent"])
  func anObserversHeaderKeepsCachedAnswersApart(name: String, vary: String) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(
        200, ["Cache-Control": "max-age=60", vary: name], body: (request.headers[name] ?? "").bytes)
    }
    let user = Shared("")
    let transport = CurlTransport(cache: .memory(maxBytes: 1 << 20))
      .observed(by: HeaderSetter(name: name, value: user))
    for asker in ["alice", "bob", "alice", "bob"] {
      user.value = asker
      #expect(try await Controller(defaultServerUrl: server.url, transport: transport).get("me") == asker)
    }
    #expect(server.requests.count == 2)
  }

  struct Keying: TransportDecorator {
    let base: any HTTPTransport
    var vouches = false

    func send(_ request: TransportRequest) async throws -> TransportResponse {
      var request = request
      request.headers["X-Api-Key"] = "k"
      if vouches { request.hasCrossedOrigins = false }
      return try await base.send(request)
    }
  }

  @Test(arguments: [false, true]) func aDecoratorsHeaderStaysBehind(isAroundHops: Bool) async throws {
    let transport: any HTTPTransport =
      isAroundHops ? CurlTransport().decoratingHops { Keying(base: $0) } : Keying(base: CurlTransport())
    #expect(
      try await presence(of: "X-Api-Key", through: transport) == [
        [true, false, false], [true, false, false],
      ])
  }

  @Test func unlessItVouchesForTheURL() async throws {
    let transport = CurlTransport().decoratingHops { Keying(base: $0, vouches: true) }
    #expect(
      try await presence(of: "X-Api-Key", through: transport) == [[true, true, true], [true, true, true]])
  }
}
