import Endpoint
import TestSupport
import TestTraits
import Testing

/// Each test provokes an error, finds its advice, and follows it to success.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct AdviceTests {
  let server: ScriptedServer
  let api: EndpointClient

  init() throws {
    server = try ScriptedServer { request, peer in
      let text: HeaderFields = ["Content-Type": "text/plain"]
      switch request.target {
      case "/text": peer.respond(200, text, body: "fine".bytes)
      case "/mislabelled": peer.respond(200, text, body: #"{"id":1}"#.bytes)
      case "/none": peer.respond(204)
      case "/binary": peer.respond(200, text, body: Data([0xFF]))
      case "/lines": peer.respond(json: "{\"id\":1}\n{\"id\":2}\n")
      case "/events": peer.respond(body: "data: 0123456789\n\n".bytes)
      case "/dates": peer.respond(json: #"["2024-01-02T03:04:05"]"#)
      case "/seconds": peer.respond(json: "[7]")
      case "/damaged": peer.respond(200, ["Content-Encoding": "gzip"], body: "not gzip".bytes)
      case "/moved": peer.respond(307, ["Location": "/"])
      case "/part": peer.respond(206, ["Content-Range": "bytes 0-0/2"], body: "a".bytes)
      case "/busy": peer.respond(request.number.isMultiple(of: 3) ? 200 : 503, ["Retry-After": "0.05"])
      case "/late":
        peer.pause(0.3)
        peer.respond()
      case "/halting":
        peer.writeHead(length: 1)
        peer.pause(0.3)
        peer.write("a")
      default: peer.respond(json: #"{"id":1}"#)
      }
    }
    api = try EndpointClient(baseURL: "\(server.url)", transport: CurlTransport())
  }

  func expect(
    _ advice: String, sourceLocation: SourceLocation = #_sourceLocation,
    from load: () async throws -> some Any
  ) async throws {
    let error = try await failure(as: (any Error).self, load)
    #expect("\(error)".contains(advice), sourceLocation: sourceLocation)
  }

  @Test func everyWrongWayToReadTextLeadsToTheRightOne() async throws {
    try await expect("Endpoint<String>") { try await api.load(CodableEndpoint<String>(pathPrefix: "text")) }
    try await expect("Endpoint<String>") {
      try await api.load(CodableEndpoint<String>(pathPrefix: "text", mimeTypes: ["text/plain"]))
    }
    #expect(try await api.load(Endpoint<String>(pathPrefix: "text")) == "fine")
    try await expect("Add it to mimeTypes") { try await api.load(Endpoint<Data>(pathPrefix: "text")) }
    #expect(try await api.load(Endpoint<Data>(pathPrefix: "text", mimeTypes: ["text/plain"])).text == "fine")
    try await expect("Ask for a String or Data") { try await api.get("text") as Plan }
    #expect(try await api.get("text") == "fine")
    try await expect("Ask for Data") { try await api.get("binary") as String }
    #expect(try await api.get("binary") == Data([0xFF]))
  }

  @Test func adviceOnJSON() async throws {
    try await expect("use CodableEndpoint") { try await api.load(Endpoint<Plan>()) }
    #expect(try await api.load(CodableEndpoint<Plan>()).id == 1)
    try await expect("send the header Accept: text/plain") { try await api.get("mislabelled") as Plan }
    #expect(try await api.get("mislabelled", headers: ["Accept": "text/plain"]) == Plan(id: 1))
    try await expect("Ask for an optional") { try await api.get("none") as Plan }
    #expect(try await api.get("none") as Plan? == nil)
    try await expect("as a stream, with jsonLines") { try await api.get("lines") as Plan }
    #expect(try await api.stream("lines").jsonLines(of: Plan.self).all().count == 2)
  }

  @Test func adviceOnDates() async throws {
    let formatter = DateFormatter.iso8601Full
    formatter.dateFormat = "yyyy-MM-dd'T'HH:mm:ss"
    try await expect("give a dateFormatter") {
      try await api.load(CodableEndpoint<[Date]>(pathPrefix: "dates"))
    }
    #expect(
      try await api.load(CodableEndpoint<[Date]>(pathPrefix: "dates", dateFormatter: formatter)).count == 1)
    for (path, strategy) in [("dates", .formatted(formatter)), ("seconds", .secondsSince1970)]
      as [(RequestPath, JSONDecoder.DateDecodingStrategy)]
    {
      try await expect("a decoder with a dateDecodingStrategy") { try await api.get(path) as [Date] }
      let decoder = JSONDecoder()
      decoder.dateDecodingStrategy = strategy
      #expect(
        try await (EndpointClient(baseURL: "\(server.url)", decoder: decoder).get(path) as [Date]).count == 1)
    }
  }

  @Test func adviceOnPaths() async throws {
    try await expect("use RequestPath(url:)") { try await api.get("\(server.url)") }
    try await api.get(RequestPath(url: "\(server.url)"))
    try await expect("Write it as %23") { try await api.get("c#") }
    try await api.get("c%23")
    try await expect("Write that as %25") { try await api.get("%\(1)") }
    try await api.get("%25\(1)")
    try await expect("give the controller a baseURL, or call a whole URL") { try await client().get("a") }
    try await client().get("http://127.0.0.1:\(server.port)/a")
  }

  @Test(arguments: [
    ("text", TransferOptions(maxBodyBytes: 1), "Raise maxBodyBytes", TransferOptions(maxBodyBytes: 4)),
    ("text", .init(maxHeaderBytes: 10), "Raise maxHeaderBytes", .init(maxHeaderBytes: 1000)),
    ("moved", .init(maxRedirects: 0), "Raise maxRedirects", .init(maxRedirects: 1)),
    ("damaged", .init(), "Set decompresses to false", .init(decompresses: false)),
    (
      "late", .init(timeouts: Timeouts(firstByte: .milliseconds(50))), "Raise Timeouts.firstByte",
      .init(timeouts: Timeouts(firstByte: .seconds(30)))
    ),
    (
      "late", .init(timeouts: Timeouts(total: .milliseconds(50))), "Raise Timeouts.total",
      .init(timeouts: Timeouts(total: .seconds(30)))
    ),
    (
      "halting", .init(timeouts: Timeouts(idle: .milliseconds(50))), "Raise Timeouts.idle",
      .init(timeouts: Timeouts(idle: .seconds(30)))
    ),
    (
      "halting", .init(minimumRate: MinimumRate(bytesPerSecond: 100, over: .milliseconds(50))),
      "Lower minimumRate", .init(minimumRate: MinimumRate(bytesPerSecond: 1, over: .seconds(30)))
    ),
  ])
  func adviceOnOptions(path: String, before: TransferOptions, advice: String, after: TransferOptions)
    async throws
  {
    try await expect(advice) { try await api.get("\(path)", options: before) }
    try await api.get("\(path)", options: after)
  }

  @Test func adviceOnBodies() async throws {
    try await expect("Raise maxBytes") { try await api.stream("events").lines(maxBytes: 5).all() }
    #expect(try await api.stream("events").lines(maxBytes: 50).all().count == 2)
    try await expect("Raise maxBytes") {
      try await api.stream("events").serverSentEvents(reconnecting: nil, maxBytes: 5).all()
    }
    #expect(try await api.stream("events").serverSentEvents(reconnecting: nil, maxBytes: 50).all().count == 1)
    try await expect("Send a Range header") { try await api.get("part") }
    try await api.get("part", headers: ["Range": "bytes=0-0"])
    try await expect("Upload from a file or from memory") {
      try await api.post("moved", body: .stream(chunks(["a".bytes])))
    }
    try await api.post("moved", body: .data("a".bytes))
    try await expect("give the stream a length") {
      try await api.post("", body: .stream(chunks(["a".bytes])), headers: ["Content-Length": "1"])
    }
    try await api.post("", body: .stream(chunks(["a".bytes]), length: 1), headers: ["Content-Length": "1"])
    try await expect("Gzip the whole form") {
      try await api.post("", body: .multipart([.part("a", .data(Data()).gzipped())]))
    }
    try await api.post("", body: .multipart([.part("a", .data(Data()))]).gzipped())
  }

  /// A body that passes the default limit of memory is what makes the second half of this advice true.
  @Test func adviceOnALargeBody() async throws {
    let large = try ScriptedServer { _, peer in peer.respond(body: Data(count: (64 << 20) + 1)) }
    try await expect("download or stream it") { try await client(large.url).get("") }
    #expect(try await client(large.url).stream("").reduce(0) { $0 + $1.count } == (64 << 20) + 1)
    #expect(
      "\(try await failure { try await api.stream("text", options: .init(maxBodyBytes: 1)).all() })"
        .hasSuffix("Raise maxBodyBytes."))
  }

  @Test(arguments: ["isSafeToRepeat", "Idempotency-Key", "maxDelay"]) func adviceOnRetries(advice: String)
    async throws
  {
    func api(maxDelay: Duration = .seconds(1)) -> Controller {
      Controller(
        defaultServerUrl: server.url, transport: CurlTransport().retrying(RetryPolicy(maxDelay: maxDelay)))
    }
    try await expect(advice) {
      advice == "maxDelay" ? try await api(maxDelay: .zero).get("busy") as Data : try await api().post("busy")
    }
    switch advice {
    case "isSafeToRepeat": try await api().post("busy", options: .init(isSafeToRepeat: true))
    case "Idempotency-Key": try await api().post("busy", headers: [advice: "k"])
    default: try await api().get("busy")
    }
  }
}
