import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ObservationTests {
  @Test func eachAttemptGivesOneEntryToEachLog() async throws {
    let server = try ScriptedServer { request, peer in
      if request.number == 1 {
        peer.reset()
      } else {
        peer.respond(request.number == 2 ? 503 : 200, body: "12345".bytes)
      }
    }
    let (below, above) = (Shared<[LogEntry]>(), Shared<[LogEntry]>())
    let controller = Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport(log: below.append).retrying(RetryPolicy(initialDelay: .zero)),
      log: above.append)
    try await controller.load(raw("a"))
    _ = try await controller.stream(raw("a")).all()
    try await controller.load(FileDownloadEndpoint(destination: Fixtures.newFolder() / "f", pathPrefix: "a"))
    let entries = above.value
    #expect(
      entries.map(\.attempt) == [1, 2, 3, 1, 1] && entries.map(\.statusCode) == [nil, 503, 200, 200, 200])
    #expect(
      entries.map(\.errorKind) == [.notResponding, nil, nil, nil, nil]
        && entries.map { $0.metrics?.bytesReceived } == [0, 5, 5, 5, 5])
    #expect(
      entries.map(\.level) == [.info, .info, .debug, .debug, .debug]
        && entries.map(\.message) == below.value.map(\.message))
    #expect(entries.allSatisfy { $0.method == .get && $0.url == "\(server.url)/a" })
  }

  @Test(arguments: [false, true]) func noSecretReachesALogAnErrorOrAnEvent(onTransport: Bool) async throws {
    let headers: HeaderFields = ["Set-Cookie": "hush", "Location": "ftp://hush/hush?hush"]
    let servers = try [(401, #"{"detail":"hush"}"#), (200, #"{"id":"hush"}"#), (302, "")].map {
      try ScriptedServer.json($1, status: $0, headers: headers)
    }
    let (texts, secretPath) = (Shared<[String]>(), TransferOptions(hasSecretPath: true))
    @Sendable func show(_ value: Any) {
      texts.append(
        "\(value) \(String(reflecting: value)) \((value as? any Error)?.localizedDescription ?? "")")
    }
    let controller = client(nil, onTransport ? secretPath : TransferOptions(), log: { show($0) })
    let recorder = EventRecorder(controller)
    for port in try servers.map(\.port) + [#require(ScriptedServer.deadURL().port)] {
      let endpoint = CodableEndpoint<Plan>(
        serverUrl: URL(string: "http://hush:hush@127.0.0.1:\(port)/hush?hush&hush=="), method: .post,
        queryParams: ["token": "hush"],
        formParams: ["client_secret": "hush"], headers: ["X-Key": "hush"],
        options: onTransport ? TransferOptions() : secretPath)
      show(try await failure(as: (any Error).self) { try await controller.load(endpoint) })
      guard !onTransport else { continue }
      let request = try controller.transportRequest(for: endpoint)
      var dumped = ""
      dump(
        [
          endpoint, request, request.headers, AccessToken("hush"),
          TLSOptions.Identity.pem(certificate: "", key: "", password: "hush"),
        ] as [Any], to: &dumped)
      for value in [endpoint, request, request.curlCommand, dumped] as [Any] { show(value) }
    }
    for event in recorder.events { show(event) }
    #expect(
      recorder.events.count == 2 && texts.value.count >= 10
        && texts.value.filter { $0.contains("hush") } == [])
  }

  @Test func aCurlCommandRunsAsItIsPrinted() async throws {
    let server = try ScriptedServer.json()
    let endpoint = Endpoint<Data>(
      pathPrefix: "it's $(x) `y`;", method: .patch, queryParams: ["k": "v"],
      headers: ["User-Agent": "a'b \"c\" $HOME", "X-Key": "k"], body: Data([1]))
    let controller = client(server.url)
    try shell(controller.transportRequest(for: endpoint).curlCommand)
    try await controller.load(endpoint)
    let (printed, real) = (server.requests[0], server.requests[1])
    #expect(printed.method == "PATCH" && printed.target == real.target.replacing("k=v", with: "k=REDACTED"))
    #expect(
      printed.headers["User-Agent"] == real.headers["User-Agent"] && printed.headers["X-Key"] == "REDACTED")
  }
}
