import Endpoint
import TestSupport
import TestTraits
import Testing

/// A client's coders apply in every way of calling.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ClientCoderTests {
  struct User: Codable, Equatable { var userId: Int? = 7 }

  struct Complaint: EndpointServerError {
    let userId: Int?
    var error: String? { nil }
    var reason: String? { nil }
    var detail: String? { nil }
  }

  final class Wrapping: CodableEndpoint<User> {
    override func parse(data: Data, page: Int = 1) throws -> User { try super.parse(data: data, page: page) }
  }

  static let snake = #"{"user_id":7}"#
  let server: ScriptedServer
  let api: EndpointController<Complaint>

  init() throws {
    server = try ScriptedServer { request, peer in
      switch request.target {
      case "/socket":
        peer.acceptWebSocket(request)
        peer.write(Data([0x81, UInt8(Self.snake.count)]) + Self.snake.bytes)
        peer.hang()
      case "/events": peer.respond(json: "data: \(Self.snake)\n\n")
      case "/dated": peer.respond(json: #"{"made_at":"2026"}"#)
      default: peer.respond(request.target == "/refuse" ? 400 : 200, json: Self.snake)
      }
    }
    let (decoder, encoder) = (JSONDecoder(), JSONEncoder())
    decoder.keyDecodingStrategy = .convertFromSnakeCase
    encoder.keyEncodingStrategy = .convertToSnakeCase
    api = try EndpointController(baseURL: "\(server.url)", decoder: decoder, encoder: encoder)
  }

  @Test func theDecoderReadsEveryAnswer() async throws {
    #expect(try await api.get("") == User())
    #expect(try await api.load(CodableEndpoint<User>()) == User())
    #expect(try await api.load(Wrapping()) == User())
    #expect(try await api.pages(CodableEndpoint<User>()).all() == [User()])
    #expect(try await api.stream("").jsonLines(of: User.self).all() == [User()])
    #expect(try await api.stream("events").serverSentEvents.all().map { try $0.json(User.self) } == [User()])
    #expect(try await api.webSocket("socket").receive(User.self) == User())
    #expect(try await api.webSocket("socket").decode(User.self, from: .text(Self.snake)) == User())
    #expect(
      try await failure(as: ResponseError<Complaint>.self) { try await api.get("refuse") }.serverError?.userId
        == 7)
  }

  @Test func theEncoderWritesEveryBody() async throws {
    try await api.post("", json: User())
    try await api.post("", body: .json(User()))
    try await api.load(Endpoint<Void>(method: .post, json: User()))
    try await api.load(Wrapping(method: .post, upload: .json(User())))
    #expect(server.requests.map(\.body.text) == Array(repeating: Self.snake, count: 4))
    try await api.post("", body: .json(User()).gzipped())
    #expect(try shell("gunzip", input: server.requests[4].body).text == Self.snake)
    try await api.post("", body: .multipart([.part("user", .json(User()))]))
    #expect(server.requests[5].body.text.contains(Self.snake))
  }

  @Test func whatNamesItsOwnCoderKeepsIt() async throws {
    #expect(try await api.load(CodableEndpoint<User>(decoder: JSONDecoder())).userId == nil)
    #expect(
      try await api.stream("").jsonLines(of: User.self, decoder: JSONDecoder()).all().map(\.userId) == [nil])
    #expect(
      try await api.stream(Endpoint<Data>(decoder: JSONDecoder())).jsonLines(of: User.self).all().map(
        \.userId) == [nil])
    try await api.post("", body: .json(User(), encoder: JSONEncoder()))
    try await api.load(Endpoint<Void>(method: .post, upload: .json(User()), encoder: JSONEncoder()))
    #expect(server.requests.suffix(2).map(\.body.text) == Array(repeating: #"{"userId":7}"#, count: 2))
  }

  @Test func aFormatterReplacesOnlyTheDates() async throws {
    struct Dated: Codable, Equatable { let madeAt: Date }
    let formatter = DateFormatter.iso8601Full
    formatter.dateFormat = "yyyy"
    let dated = Dated(madeAt: Date(timeIntervalSince1970: 1_767_225_600))
    #expect(
      try await api.load(
        CodableEndpoint<Dated>(pathPrefix: "dated", method: .post, json: dated, dateFormatter: formatter))
        == dated)
    #expect(server.requests[0].body.text == #"{"made_at":"2026"}"#)
  }
}
