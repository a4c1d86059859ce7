import Endpoints
import ServerSupport
import TestSupport
import TestTraits
import Testing

/// A user's shared base URL, by an extension of the protocol.
private protocol Depot {}

extension Endpoint where Self: Depot {
  var baseURL: URL { RealServer.plain.url }
}

protocol SnakeCased: Decodable {}

struct Arrival: SnakeCased {
  let dockedAt: Date
}

/// A user's default decoding, for some response types.
extension Endpoint where ResponseType: SnakeCased {
  func unpack(data: Data) throws -> ResponseType {
    let decoder = JSONDecoder()
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    decoder.dateDecodingStrategy = .secondsSince1970
    return try decoder.decode(ResponseType.self, from: data)
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct CommunicatorTests {
  @Test func theSmallestEndpointCallsBackOnTheMainQueue() async throws {
    struct Ping: Endpoint {
      let baseURL: URL
      let path: String = "/"
      let method: HTTPMethod = .get
    }
    let (server, codes) = (try ScriptedServer.json("not JSON"), Shared<[Int]>())
    Communicator().performRequest(to: Ping(baseURL: server.url / "api")) { result in
      dispatchPrecondition(condition: .onQueue(.main))
      switch result {
      case .success(let response): codes.append(response.code)
      case .failure: codes.append(0)
      }
    }
    try await eventually { codes.value == [200] }
    #expect(server.requests.map(\.target) == ["/api/"])
  }

  @Test func aResponseTypeIsDecodedAndABaseURLCanBeShared() async throws {
    struct WhoAmI: Endpoint, Depot {
      typealias ResponseType = Visit
      let path = "/whoami"
      let method = HTTPMethod.get
    }
    let response = try await Communicator().performRequest(to: WhoAmI())
    #expect(response.body.http == "HTTP/1.1" && response.headers["content-type"] == "application/json")
  }

  @Test func unpackCanBeReplacedByAnExtensionOrAMethod() async throws {
    struct Docking: Endpoint {
      typealias ResponseType = Arrival
      let baseURL: URL
      let path = ""
      let method = HTTPMethod.get
    }
    struct Counting: Endpoint {
      let baseURL: URL
      let path = ""
      let method = HTTPMethod.get

      func unpack(data: Data) throws -> Int { data.count }
    }
    let server = try ScriptedServer.json(#"{"docked_at":5}"#)
    #expect(
      try await Communicator().performRequest(to: Docking(baseURL: server.url)).body.dockedAt
        .timeIntervalSince1970 == 5)
    #expect(try await Communicator().performRequest(to: Counting(baseURL: server.url)).body == 15)
  }

  @Test func theDefaultUnpackTakesOptionalsDataAndDates() throws {
    let url = RealServer.plain.url
    #expect(
      try Call<Shipment?>(baseURL: url).unpack(data: Data()) == nil
        && Call<Data>(baseURL: url).unpack(data: Data([1])) == Data([1]))
    #expect(
      try Call<[Date]>(baseURL: url).unpack(data: #"["2001-01-01T00:00:00Z"]"#.bytes).allSatisfy {
        $0.timeIntervalSinceReferenceDate == 0
      })
    #expect(throws: TransportError.self) { try Call<NSObject>(baseURL: url).unpack(data: Data()) }
  }

  struct Booking: Endpoint {
    let baseURL: URL
    let path = "/a b"
    let method = HTTPMethod.post
    let queryItems = [URLQueryItem(name: "s", value: "1+1"), URLQueryItem(name: "s", value: "2")]
    let headers = ["Content-Type": "application/json"]
    var weight = 1.0

    func pack() throws -> Data? { try JSONEncoder().encode([weight]) }
  }

  @Test func theRequestIsBuiltAsEverywhereElse() async throws {
    let server = try ScriptedServer.json()
    try await Communicator().performRequest(to: Booking(baseURL: URL(string: "\(server.url)/v1?k=0")!))
    let request = server.requests[0]
    #expect(
      request.target == "/v1/a%20b?k=0&s=1%2B1&s=2" && request.body.text == "[1]"
        && request.headers["Content-Type"] == "application/json")
    #expect(try Booking(baseURL: server.url).asURLRequest().get().httpMethod == "POST")
  }

  @Test func anOwnURLRequestIsSent() async throws {
    struct Custom: Endpoint {
      let baseURL: URL
      let path = "unused"
      let method = HTTPMethod.get

      func asURLRequest() -> Result<URLRequest, CommunicatorError> {
        .success(URLRequest(url: baseURL / "own"))
      }
    }
    let server = try ScriptedServer.json()
    try await Communicator().performRequest(to: Custom(baseURL: server.url))
    #expect(server.requests.map(\.target) == ["/own"])
  }

  @Test func eachFailureHasItsCase() async throws {
    func outcome(_ endpoint: some Endpoint) async throws -> String {
      switch try await failure(
        as: CommunicatorError.self, { try await Communicator().performRequest(to: endpoint) })
      {
      case .invalidURL: "url"
      case .unsupportedResponse: "unsupported"
      case .unacceptableStatusCode(.clientError(let code, let data)): "client \(code) \(data.text)"
      case .unacceptableStatusCode(.serverError(let code)): "server \(code)"
      case .packingError(let error): "packing \(type(of: error))"
      case .unpackingError(let error): "unpacking \(type(of: error))"
      case .networkError(let error): "network \((error as? TransportError)?.kind.description ?? "")"
      }
    }
    let (missing, broken, fine) = (
      try ScriptedServer.json("[]", status: 404), try ScriptedServer.json(status: 503),
      try ScriptedServer.json()
    )
    #expect(try await outcome(Call<Void>(baseURL: URL(fileURLWithPath: "/"))) == "url")
    #expect(try await outcome(Call<Void>(baseURL: fine.url, path: "../x")) == "url")
    #expect(try await outcome(Call<Void>(baseURL: missing.url)) == "client 404 []")
    #expect(try await outcome(Call<Void>(baseURL: broken.url)) == "server 503")
    #expect(try await outcome(Booking(baseURL: fine.url, weight: .nan)) == "packing EncodingError")
    #expect(try await outcome(Call<Shipment>(baseURL: fine.url)) == "unpacking DecodingError")
    #expect(
      try await outcome(Call<Void>(baseURL: fine.url, headers: ["A": "\r\n"])) == "network invalidRequest")
    #expect(try await outcome(Call<Void>(baseURL: ScriptedServer.deadURL())) == "network notResponding")
  }

  @Test func aRequestCanBeCancelled() async throws {
    let (server, errors) = (try ScriptedServer.silent(), Shared<[String]>())
    let request = Communicator().performRequest(to: Call<Void>(baseURL: server.url)) {
      if case .failure(let error) = $0 { errors.append("\(error)") }
    }
    try await eventually { server.requests.count == 1 }
    request.cancel()
    try await eventually { errors.value == ["GET \(server.url)/: cancelled"] }
  }

  @Test func thePublisherDeliversOnceEvenIfItsResultIsDiscarded() async throws {
    let (server, silent, seen) = (
      try ScriptedServer.json(#"{"id":3}"#), try ScriptedServer.silent(), Shared<[String]>()
    )
    func subscribe(_ url: URL) -> Request {
      Communicator().publisher(for: Call<Shipment>(baseURL: url)).sink(
        receiveCompletion: { completion in
          switch completion {
          case .finished: seen.append("finished")
          case .failure: seen.append("failed")
          }
        }, receiveValue: { seen.append("value \($0.body.id)") })
    }
    let cancelled = subscribe(silent.url)
    try await eventually { silent.requests.count == 1 }
    cancelled.cancel()
    try await eventually { silent.openCount == 0 }
    _ = subscribe(server.url)
    try await eventually { seen.value == ["value 3", "finished"] }
    _ = subscribe(try ScriptedServer.deadURL())
    try await eventually { seen.value == ["value 3", "finished", "failed"] }
  }

  @Test func decoratorsPagesStreamsAndDownloadsAreReachable() async throws {
    let server = try ScriptedServer { request, peer in
      guard request.number > 1, request.headers["Authorization"] == "Bearer t" else {
        return peer.respond(503)
      }
      peer.respond(json: ["0": "[1,2]", "1": "[3]"][request.query("p") ?? "0"] ?? "[]")
    }
    let stack = CurlTransport().authorizing(origin: server.url) { AccessToken("t") }.retrying(
      RetryPolicy(initialDelay: .zero))
    let (communicator, endpoint) = (Communicator(transport: stack), Call<[Int]>(baseURL: server.url))
    #expect(
      try await communicator.pages(endpoint, pageParameter: "p", firstPage: 0).items.all() == [1, 2, 3])
    #expect(try await communicator.stream(endpoint).lines.all() == ["[1,2]"])
    #expect(
      try await communicator.download(endpoint, to: Fixtures.newFolder() / "f").body.contents?.text == "[1,2]"
    )
  }

  @Test func aTransportsSecretPathIsHiddenWhenTheRequestCannotBeBuilt() async throws {
    struct Hook: Endpoints.Endpoint {
      let baseURL = URL(string: "http://127.0.0.1:1")!
      let path = "hush"
      let method = HTTPMethod.post
      let headers = ["A": "line\nbreak"]
    }
    let communicator = Communicator(transport: CurlTransport(options: .init(hasSecretPath: true)))
    let error = try await failure(as: CommunicatorError.self) {
      try await communicator.performRequest(to: Hook())
    }
    #expect(error.description.contains("/REDACTED"))
    #expect(!error.description.contains("hush"))
  }

  @Test func aNumberAsADateIsAmbiguous() throws {
    let error = #expect(throws: DecodingError.self) {
      try Call<[Date]>(baseURL: URL(fileURLWithPath: "/")).unpack(data: "[1767225600]".bytes)
    }
    #expect("\(try #require(error))".contains("ambiguous"))
  }
}
