import Endpoint
import TestSupport
import TestTraits
import Testing

/// A user's decorator.
struct Stamping: TransportDecorator {
  let base: any HTTPTransport

  func send(_ request: TransportRequest) async throws -> TransportResponse {
    var (request, size) = (request, 0)
    try await request.body?.read { size += $0.count }
    request.headers["X-Attempt"] = "\(request.attempt)"
    request.headers["X-Signed"] =
      "\(request.method) \(request.url.origin.authority) \(request.url.target) \(size)"
    return try await base.send(request)
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct OwnTransportTests {
  @Test func aDecoratorSeesWhatGoesOnTheWire() async throws {
    let (server, file) = (
      try ScriptedServer { request, peer in peer.respond(request.number == 1 ? 503 : 200) },
      try Fixtures.newFolder() / "f"
    )
    try Data(count: 700_000).write(to: file)
    let controller = Controller(
      defaultServerUrl: server.url,
      transport: Stamping(base: CurlTransport()).retrying(RetryPolicy(initialDelay: .zero)))
    try await controller.load(
      Endpoint<Data>(
        pathPrefix: "a b", method: .put, objId: "c/d", queryParams: ["é": "+"], upload: .file(file)))
    #expect(server.requests.map { $0.headers["X-Attempt"] } == ["1", "2"])
    #expect(
      server.requests.allSatisfy {
        $0.headers["X-Signed"] == "\($0.method) \($0.headers["Host"] ?? "") \($0.target) \($0.body.count)"
      })
  }

  @Test func aRebuiltResponseDoesNotPassForAnEmptyFile() async throws {
    struct Rebuilding: HTTPTransport {
      func send(_ request: TransportRequest) async throws -> TransportResponse {
        let response = try await CurlTransport.shared.send(request)
        return TransportResponse(
          statusCode: response.statusCode, headers: response.headers, body: response.body)
      }
    }
    let (server, folder) = (try ScriptedServer.json(), try Fixtures.newFolder())
    let controller = Controller(defaultServerUrl: server.url, transport: Rebuilding())
    try await expectFailure(.invalidResponse, FileDownloadEndpoint(destination: folder / "f"), by: controller)
    #expect(try await failure { try await controller.stream(raw()) }.kind == .invalidResponse)
    try await eventually { folder.entries.isEmpty }
  }
}
