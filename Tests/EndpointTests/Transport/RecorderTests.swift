import Endpoint
import TestSupport
import TestTraits
import Testing

// These two types are the manual's, word for word.

/// Passes a body on as it arrives, and hands over a copy at its proper end.
struct Copying: AsyncSequence, Sendable {
  let body: TransportBody
  let onEnd: @Sendable (Data) async -> Void

  func makeAsyncIterator() -> Iterator { Iterator(chunks: body.makeAsyncIterator(), onEnd: onEnd) }

  struct Iterator: AsyncIteratorProtocol {
    var chunks: TransportBody.AsyncIterator
    let onEnd: @Sendable (Data) async -> Void
    var copy = Data()

    mutating func next() async throws -> Data? {
      let chunk = try await chunks.next()
      if let chunk { copy += chunk } else { await onEnd(copy) }
      return chunk
    }
  }
}

/// Records each whole 200 to a GET, and replays it from then on.
actor Recorder: TransportDecorator {
  nonisolated let base: any HTTPTransport
  private var tape: [RequestURL: TransportResponse] = [:]

  init(base: any HTTPTransport) { self.base = base }

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    guard request.method == .get else { return try await base.send(request) }
    if let recorded = tape[request.url] { return recorded }
    var response = try await base.send(request)
    guard response.statusCode == 200, !response.isTruncated else { return response }
    let (url, headers) = (request.url, response.headers)
    if let stream = response.stream {
      response.stream = TransportBody(Copying(body: stream) { await self.record($0, headers, for: url) })
    } else {
      record(response.body, headers, for: url)
    }
    return response
  }

  private func record(_ body: Data, _ headers: HeaderFields, for url: RequestURL) {
    var response = TransportResponse(statusCode: 200, headers: headers)
    response.stream = TransportBody(body)
    tape[url] = response
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RecorderTests {
  static let body = SeededRandom.bytes(700_000)

  @Test func theManualHasThisVeryCode() throws {
    func words(_ file: URL, through end: String) throws -> String {
      let text = try #require(file.contents?.text)
      let start = try #require(text.firstRange(of: "/// Passes a body on"))
      return try text[start.lowerBound..<#require(text.firstRange(of: end)).lowerBound].filter {
        !$0.isWhitespace
      }
    }
    let manual = try words(
      Fixtures.repository / "docs/how-to/decorators.md",
      through: "let api = try EndpointClient(baseURL: \"https://billing.internal\", transport: Recorder")
    #expect(try words(URL(fileURLWithPath: #filePath), through: "@Suite") == manual)
  }

  @Test(arguments: Way.allCases, [false, true]) func whatItRecordsServesEveryWay(first: Way, isPerHop: Bool)
    async throws
  {
    let packed = try shell("gzip", input: Self.body)
    let server = try ScriptedServer { _, peer in peer.respond(200, ["Content-Encoding": "gzip"], body: packed)
    }
    let transport: any HTTPTransport =
      isPerHop ? CurlTransport().decoratingHops { Recorder(base: $0) } : Recorder(base: CurlTransport())
    let controller = Controller(defaultServerUrl: server.url, transport: transport)
    for way in [first] + Way.allCases { #expect(try await way.load(by: controller) == Self.body) }
    #expect(server.requests.count == 1)
  }

  @Test(arguments: Way.allCases, [false, true]) func aCutBodyIsNotRecorded(way: Way, isPerHop: Bool)
    async throws
  {
    let files = try FileServer(Self.body)
    files.state.update { $0.cutAfter = 1000 }
    let transport: any HTTPTransport =
      isPerHop ? CurlTransport().decoratingHops { Recorder(base: $0) } : Recorder(base: CurlTransport())
    let controller = Controller(defaultServerUrl: files.url, transport: transport)
    let file = try Fixtures.newFolder() / "f"
    #expect(try await failure { try await way.load(by: controller, to: file) }.kind == .interrupted)
    for _ in 0..<3 { #expect(try await way.load(by: controller, to: file) == Self.body) }
  }
}
