import Endpoint
import Endpoints
import EndpointsTesting
import TestSupport
import TestTraits
import Testing

typealias Controller = EndpointController<EndpointDefaultServerError>

/// This module's own default decoding, with the same constraint as a typical user's.
extension EndpointProtocol where ResponseType: Decodable {
  func unpack(data: Data) throws -> ResponseType {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    return try decoder.decode(ResponseType.self, from: data)
  }
}

struct Crate: Decodable {
  let shelfNumber: Int
}

struct FindCrate: EndpointProtocol {
  typealias ResponseType = Crate
  var baseURL = URL(string: "https://depot.test")!
  let path = "crates/1"
  let method = HTTPMethod.get
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TestTransporterTests {
  @Test func responsesComeInOrderAndThenRunOut() async throws {
    let transporter = TestTransporter(responses: [
      .success(.init(code: 200, data: #"{"shelf_number":4}"#.bytes)), .failure(.invalidURL),
      .success(.init(code: 200, headerFields: ["X-A": "1"], data: "[1]".bytes)),
    ])
    let (communicator, controller) = (
      Communicator(transporter: transporter), Controller(transport: transporter)
    )
    #expect(try await communicator.performRequest(to: FindCrate()).body.shelfNumber == 4)
    #expect(
      try await failure(as: CommunicatorError.self) { try await communicator.performRequest(to: FindCrate()) }
        .description.hasPrefix("invalid URL"))
    let endpoint: EndpointClass<[Int]> = CodableEndpoint(
      serverUrl: FindCrate().baseURL, method: .post, queryParams: ["k": "v"], json: 7)
    #expect(try await controller.response(endpoint).headers["x-a"] == "1" && transporter.remainingCount == 0)
    #expect(
      try await failure { try await controller.load(endpoint) }.description.hasSuffix(
        "no response left for request 4"))
    #expect(
      transporter.requests.map(\.url).prefix(3) == [
        "https://depot.test/crates/1", "https://depot.test/crates/1", "https://depot.test/?k=v",
      ])
    #expect(transporter.requests.map(\.body?.text) == [nil, nil, "7", "7"])
  }

  @Test func aUsersDecodingAppliesOverARealSocketToo() async throws {
    let server = try ScriptedServer.json(#"{"shelf_number":9}"#)
    #expect(try await Communicator().performRequest(to: FindCrate(baseURL: server.url)).body.shelfNumber == 9)
  }

  @Test func everyKindCanBeScriptedWithItsEvent() async throws {
    let kinds: [TransportError.Kind] = [
      .interrupted, .tls, .cancelled, .invalidRequest, .invalidResponse, .tooLarge, .redirect, .proxy, .file,
      .checksum, .resources,
      .blocked, .shutDown, .unreachable, .notResponding,
    ]
    let controller = Controller(
      defaultServerUrl: FindCrate().baseURL, transport: TestTransporter(replies: kinds.map { .failure($0) }))
    for kind in kinds {
      #expect(try await failure { try await controller.load(EndpointClass<Data>()) }.kind == kind)
    }
    #expect(try await controller.events.prefix(2).all().map(\.kind) == [.unreachable, .notResponding])
  }

  @Test func aDelayIsWaitedFor() async throws {
    let controller = Controller(
      defaultServerUrl: FindCrate().baseURL,
      transport: TestTransporter(replies: [.json("1").delayed(by: .milliseconds(50))]))
    let start = ContinuousClock.now
    #expect(try await controller.load(CodableEndpoint<Int>()) == 1 && .now - start >= .milliseconds(50))
  }
}
