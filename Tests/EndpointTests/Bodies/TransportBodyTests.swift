import Endpoint
import TestSupport
import TestTraits
import Testing

/// A decorator that is a closure.
struct Decorating: TransportDecorator {
  let base: any HTTPTransport
  let change: @Sendable (TransportRequest, any HTTPTransport) async throws -> TransportResponse

  init(
    _ base: any HTTPTransport = CurlTransport(),
    _ change: @escaping @Sendable (TransportRequest, any HTTPTransport) async throws -> TransportResponse
  ) {
    self.base = base
    self.change = change
  }

  func send(_ request: TransportRequest) async throws -> TransportResponse { try await change(request, base) }
}

/// The three ways to load, which all give the body's bytes.
enum Way: CaseIterable, Sendable {
  case memory, stream, file

  func load(
    by controller: Controller, path: String = "", to file: URL? = nil,
    _ options: TransferOptions = TransferOptions()
  ) async throws -> Data {
    switch self {
    case .memory: return try await controller.load(raw(path, options))
    case .stream: return try await controller.stream(raw(path, options)).reduce(into: Data()) { $0 += $1 }
    case .file:
      let url = try await controller.load(
        FileDownloadEndpoint(
          destination: try file ?? Fixtures.newFolder() / "f", pathPrefix: path, options: options))
      return try #require(url.contents)
    }
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TransportBodyTests {
  static let body = SeededRandom.bytes(700_000)
  let server: ScriptedServer

  init() throws {
    server = try ScriptedServer { _, peer in
      peer.writeHead()
      peer.writeChunk(Self.body)
      peer.writeChunk(Data())
    }
  }

  func controller(
    _ change: @escaping @Sendable (TransportRequest, any HTTPTransport) async throws -> TransportResponse
  ) -> Controller {
    Controller(defaultServerUrl: server.url, transport: Decorating(CurlTransport(), change))
  }

  @Test(arguments: Way.allCases, Way.allCases) func whatOneWayRecordsAnyWayReplays(first: Way, second: Way)
    async throws
  {
    let kept = Shared<TransportResponse?>(nil)
    let controller = controller { request, base in
      if let response = kept.value { return response }
      #expect(request.destination.description == "\(first)")
      var response = try await base.send(request)
      #expect((response.stream == nil) == (request.destination == .memory))
      if let stream = response.stream { response.stream = TransportBody(try await stream.reduce(Data(), +)) }
      kept.value = response
      return response
    }
    let folder = try Fixtures.newFolder()
    for way in [first, second, second] {
      #expect(try await way.load(by: controller, to: folder / "f") == Self.body)
    }
    #expect(server.requests.count == 1)
    try await eventually { folder.entries.allSatisfy { $0 == "f" } }
  }

  @Test(arguments: [Way.stream, .file]) func aDecoratorCanChangeABodyAsItPasses(way: Way) async throws {
    let controller = controller { request, base in
      var response = try await base.send(request)
      response.stream = response.stream.map { TransportBody($0.map { Data($0.map { ~$0 }) }) }
      return response
    }
    let folder = try Fixtures.newFolder()
    #expect(try await way.load(by: controller, to: folder / "f") == Data(Self.body.map { ~$0 }))
    try await eventually { folder.entries.allSatisfy { $0 == "f" } }
  }

  @Test(arguments: [Way.stream, .file], Way.allCases) func aRememberedResponseFailsClearly(
    first: Way, second: Way
  ) async throws {
    for rebuilds in second == .memory ? [false] : [false, true] {
      let kept = Shared<TransportResponse?>(nil)
      let controller = controller { request, base in
        if let response = kept.value { return response }
        let response = try await base.send(request)
        kept.value = rebuilds ? TransportResponse(statusCode: 200, body: response.body) : response
        return response
      }
      #expect(try await first.load(by: controller) == Self.body)
      let file = try Fixtures.newFolder() / "f"
      try "old".bytes.write(to: file)
      let error = try await failure { try await second.load(by: controller, to: file) }
      #expect(error.description.contains("response.stream"))
      #expect(file.contents?.text == "old")
    }
  }

  @Test func aDownloadWhoseStatusWasChangedIsRefused() async throws {
    let controller = controller { request, base in
      var response = try await base.send(request)
      response.statusCode = 500
      return response
    }
    let folder = try Fixtures.newFolder()
    #expect(
      try await failure(as: Rejected.self) { try await Way.file.load(by: controller, to: folder / "f") }
        .statusCode == 500)
    try await eventually { folder.entries.isEmpty }
  }

  @Test(arguments: Way.allCases) func aMocksStreamMayBeEmptyOrFail(way: Way) async throws {
    func mock(_ body: @escaping @Sendable () -> TransportBody) -> Controller {
      controller { _, _ in
        var response = TransportResponse(statusCode: 200)
        response.stream = body()
        return response
      }
    }
    #expect(try await way.load(by: mock { TransportBody(Data()) }) == Data())
    #expect(try await way.load(by: mock { TransportBody(chunks(["a", "", "b"].map(\.bytes))) }).text == "ab")
    let failing = mock { TransportBody(chunks(["a".bytes]).map { _ -> Data in throw TestFailure("broke") }) }
    let folder = try Fixtures.newFolder()
    let error = try await failure { try await way.load(by: failing, to: folder / "f") }
    #expect(error.kind == .interrupted)
    #expect(error.underlyingError is TestFailure)
    #expect(folder.entries.isEmpty)
    guard way != .stream else { return }
    let large = mock { TransportBody(Data(count: 11)) }
    #expect(try await failure { try await way.load(by: large, .init(maxBodyBytes: 10)) }.kind == .tooLarge)
  }

  @Test func cancellingAWrappedStreamEndsItsTransfer() async throws {
    let quiet = try ScriptedServer { _, peer in
      peer.writeHead()
      peer.writeChunk("a".bytes)
      peer.hang()
    }
    let transport = Decorating { request, base in
      var response = try await base.send(request)
      response.stream = response.stream.map { TransportBody($0.map { $0 }) }
      return response
    }
    let controller = Controller(defaultServerUrl: quiet.url, transport: transport)
    for reads in [false, true] {
      let stream = try await controller.stream(raw())
      var iterator = stream.makeAsyncIterator()
      if reads { #expect(try await iterator.next()?.text == "a") }
      stream.cancel()
      try await eventually { quiet.openCount == 0 }
    }
  }

  @Test(arguments: Way.allCases, ["revalidates", "probes", "replaces"]) func aBodyThatADecoratorSetsIsTheBody(
    way: Way, kind: String
  ) async throws {
    let server = try ScriptedServer { request, peer in
      if request.method == "HEAD" {
        peer.writeHead(length: 3)
      } else {
        peer.respond(kind == "revalidates" ? 304 : 200, body: kind == "replaces" ? "old".bytes : Data())
      }
    }
    let cache = Decorating { request, base in
      var request = request
      if kind == "probes" { request.method = .head }
      var response = try await base.send(request)
      response.statusCode = 200
      response.headers["Content-Length"] = nil
      response.body = "cached".bytes
      return response
    }
    let controller = Controller(defaultServerUrl: server.url, transport: cache)
    #expect(try await way.load(by: controller).text == "cached")
    let file = try Fixtures.newFolder() / "f"
    #expect(
      try await controller.load(FileDownloadEndpoint(destination: file, statusCodes: 200..<400)).contents?
        .text == "cached")
  }

  @Test func a304ThatADecoratorCallsA200NeedsAFileThatIsThere() async throws {
    let server = try ScriptedServer.replying("HTTP/1.1 304 Not Modified\r\n\r\n")
    let renaming = Decorating { request, base in
      var response = try await base.send(request)
      response.statusCode = 200
      return response
    }
    let endpoint = FileDownloadEndpoint(
      destination: try Fixtures.newFolder() / "f", serverUrl: server.url, statusCodes: 200..<400)
    try await expectFailure(.invalidResponse, endpoint, by: Controller(transport: renaming))
  }
}
