import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCore

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct LoadTests {
  let server: ScriptedServer
  let short = TransferOptions(timeouts: Timeouts(total: .milliseconds(200)))

  init() throws {
    server = try ScriptedServer { request, peer in
      if request.target == "/hang" { return peer.hang() }
      if request.target == "/slow" { peer.pause(0.5) }
      if request.target == "/slower" { peer.pause(1.3) }
      peer.respond(json: "1")
    }
  }

  func controller(_ transport: any HTTPTransport) -> Controller {
    Controller(defaultServerUrl: server.url, transport: transport)
  }

  @Test(arguments: Way.allCases, [false, true]) func aLateDecoratorIsCancelledAndAwaited(
    way: Way, isRetried: Bool
  ) async throws {
    let hasEnded = Shared(false)
    let sleeping = Decorating(CurlTransport(options: short)) { request, base in
      defer { hasEnded.value = true }
      try await pause(200)
      return try await base.send(request)
    }
    let controller = controller(isRetried ? sleeping.retrying() : sleeping)
    let events = EventRecorder(controller)
    let error = try await failure { try await way.load(by: controller) }
    #expect(error.timeout == .total)
    #expect(error.description.contains("200 ms in total, while waiting for a decorator"))
    #expect(hasEnded.value)
    #expect(events.kinds.isEmpty)
  }

  @Test func timeInADecoratorCountsAgainstTheServersShare() async throws {
    let transport = Decorating { request, base in
      try await pause(0.4)
      return try await base.send(request)
    }
    let options = TransferOptions(timeouts: Timeouts(total: .milliseconds(800)))
    #expect(
      try await failure { try await controller(transport).load(raw("slow", options)) }.timeout == .total)
  }

  @Test(arguments: ["total", "deadline", "never"], [false, true]) func aDecoratorMovesTheLimit(
    change: String, isRetried: Bool
  ) async throws {
    // The decorator must get to run within this, also on a busy machine.
    let options = TransferOptions(timeouts: Timeouts(total: .seconds(1)))
    let patient = Decorating(CurlTransport(options: options)) { request, base in
      var request = request
      if change == "deadline" {
        request.deadline = .now + .seconds(30)
      } else {
        request.options.timeouts.total = change == "never" ? Timeouts.never : .seconds(30)
      }
      return try await base.send(request)
    }
    #expect(try await controller(isRetried ? patient.retrying() : patient).load(raw("slower")).text == "1")
  }

  @Test func aShorterLimitForOneTryLeavesTheRestOfTheLoad() async throws {
    let transport = Decorating { request, base in
      var first = request
      first.options.timeouts.total = .milliseconds(50)
      for _ in 0..<2 {
        let error = try await failure { try await base.send(first) }
        #expect(error.kind == .notResponding)
      }
      return try await base.send(request)
    }
    #expect(try await controller(transport).load(raw("slow")).text == "1")
  }

  @Test func aFallbackAfterTheTimeoutStands() async throws {
    let transport = Decorating { request, base in
      (try? await base.send(request)) ?? TransportResponse(statusCode: 200, body: "old".bytes)
    }
    #expect(try await controller(transport).load(raw("hang", short)).text == "old")
  }

  @Test func aRequestThatIsSentAgainAfterItsLoadGetsANewClock() async throws {
    let kept = Shared<TransportRequest?>(nil)
    let transport = Decorating { request, base in
      kept.value = request
      try await pause(200)
      return try await base.send(request)
    }
    _ = try await failure {
      try await controller(transport.retrying()).load(
        raw("", .init(timeouts: Timeouts(total: .milliseconds(500)))))
    }
    #expect(try await transport.base.send(try #require(kept.value)).statusCode == 200)
  }

  @Test(arguments: Way.allCases) func totalBoundsADecoratorsOwnStream(way: Way) async throws {
    let transport = Decorating { _, _ in
      var response = TransportResponse(statusCode: 200)
      response.stream = TransportBody(AsyncStream<Data> { $0.yield("a".bytes) })
      return response
    }
    #expect(try await failure { try await way.load(by: controller(transport), short) }.timeout == .total)
  }

  @Test func cancellingTheCallerIsStillACancellation() async throws {
    let task = Task { try await controller(Decorating { try await $1.send($0) }).load(raw("hang")) }
    try await eventually { server.requests.count == 1 }
    task.cancel()
    #expect(try await failure { try await task.value }.kind == .cancelled)
  }

  @Test func tagsReachTheLogAndNotTheWire() async throws {
    let entries = Shared<[LogEntry]>()
    let transport = Decorating(CurlTransport(log: entries.append)) { request, base in
      var request = request
      request.tags["tenant"] = "blue"
      return try await base.send(request)
    }
    try await controller(transport).load(raw())
    #expect(entries.value.map(\.tags) == [["tenant": "blue"]])
    #expect(!server.requests[0].head.contains("blue"))
  }

  @Test func aTransportsSecretPathIsHiddenBeforeSending() async throws {
    let controller = client(server.url, .init(hasSecretPath: true))
    #expect(try !controller.transportRequest(for: raw("hush")).curlCommand.contains("hush"))
    final class Subclass: Endpoint<Data> {}
    for endpoint in [
      Endpoint<Data>(pathPrefix: "hush", method: .post, json: [Double.nan]),
      Subclass(pathPrefix: "hush", method: .post, json: [Double.nan]),
    ] {
      let error = try await expectFailure(.invalidRequest, endpoint, by: controller)
      #expect(error.url == "\(server.url)/REDACTED")
    }
    #expect(
      try controller.transportRequest(for: raw("open", .init(hasSecretPath: false))).curlCommand.contains(
        "open"))
  }

  /// Such a transport does not pass its base's options up, so the load starts with the default limit.
  @Test func aTotalThatIsHiddenFromTheLoadStillExtendsIt() async throws {
    let watch = DeadlineWatch(total: 0)
    var request = TransportRequest(url: try RequestURL(server.url / "slow"))
    request.startLoad(in: TransportContext(), watchedBy: watch)
    request.startClock(in: TransportContext(options: .init(timeouts: Timeouts(total: .seconds(1000)))))
    #expect(try await watch.send(request, through: NextTransport(CurlTransport())).statusCode == 200)
  }

  @Test func aRedirectThatDropsAStreamedBodyBringsNoDefaultTotal() throws {
    let upload = TransportRequest(method: .post, url: try RequestURL(server.url), body: .stream(chunks([])))
    let hop = try RedirectRule(TransferOptions()).next(
      after: upload, status: 303, headers: ["Location": "/"], followed: 0)
    #expect(hop?.body == nil)
    #expect(hop?.total(in: TransportContext()) == .max)
  }

  @Test(arguments: ["retrying", "balancing", "token", "429"], [false, true])
  func aPostIsNotRepeatedForADecoratorsLaterRequest(outer: String, isPerHop: Bool) async throws {
    let jobs = try ScriptedServer { $1.respond($0.target != "/status" ? 202 : outer == "429" ? 429 : 401) }
    let dead = try ScriptedServer.deadURL()
    let status = try RequestURL((["token", "429"].contains(outer) ? jobs.url : dead) / "status")
    @Sendable func polling(_ base: any HTTPTransport) -> any HTTPTransport {
      Decorating(base) { request, base in
        _ = try await base.send(request)
        return try await base.send(TransportRequest(url: status))
      }
    }
    let inner = isPerHop ? CurlTransport().decoratingHops(polling) : polling(CurlTransport())
    let transport: any HTTPTransport =
      switch outer {
      case "balancing": inner.balancing(across: [jobs.url / "a", jobs.url / "b"])
      case "token": inner.authorizing(origin: jobs.url) { AccessToken(UUID().uuidString) }
      default: inner.retrying(RetryPolicy(repeatsAfterRateLimit: true))
      }
    let api = Controller(defaultServerUrl: jobs.url / "a", transport: transport)
    await #expect(throws: (any Error).self) { try await api.post("jobs") }
    #expect(jobs.requests.count { $0.method == "POST" } == 1)
  }

  @Test(arguments: [false, true]) func aTokenStaysBehindWhenADecoratorChangesTheOrigin(rebuilds: Bool)
    async throws
  {
    let mirror = try ScriptedServer { $1.respond(200) }
    let moving = Decorating(CurlTransport()) { request, base in
      var moved = rebuilds ? TransportRequest(url: request.url, headers: request.headers) : request
      moved.url = try RequestURL(mirror.url)
      return try await base.send(moved)
    }
    try await controller(moving.authorizing(origin: server.url) { AccessToken("secret") }).load(raw())
    #expect(mirror.requests.map { $0.headers["Authorization"] } == [nil])
  }

  @Test(arguments: [false, true]) func aRebuiltRequestKeepsWhatItsCallerAskedFor(isPerHop: Bool) async throws
  {
    let site = try ScriptedServer { request, peer in
      if request.target == "/busy" { return peer.respond(503) }
      guard request.target == "/feed" else {
        return peer.respond(
          request.headers["If-None-Match"] == nil ? 200 : 304, ["ETag": "\"1\""],
          body: request.headers["If-None-Match"] == nil ? "file".bytes : Data())
      }
      peer.write("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nfirst\n")
      peer.hang()
    }
    @Sendable func rebuilding(_ base: any HTTPTransport) -> any HTTPTransport {
      Decorating(base) {
        try await $1.send(TransportRequest(method: $0.method, url: $0.url, headers: $0.headers))
      }
    }
    let api = Controller(
      defaultServerUrl: site.url,
      transport: isPerHop
        ? CurlTransport().decoratingHops(rebuilding) : rebuilding(CurlTransport().retrying()))
    #expect(try await api.stream("feed").lines.first { _ in true } == "first")
    let file = try Fixtures.newFolder() / "file"
    for status in [200, 304] {
      #expect(
        try await api.download("file", to: file, download: DownloadOptions(onlyIfChanged: true)).statusCode
          == status)
    }
    let _: EndpointResponse<Data> = try await api.send(.get, "busy", statusCodes: [503])
    #expect(site.requests.count == 4)
  }
}
