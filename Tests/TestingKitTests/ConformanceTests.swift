import Endpoint
import EndpointsTesting
import TestSupport
import TestTraits
import Testing

/// What every transport must do, run against the engine and against its test double.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct ConformanceTests {
  enum Subject: CaseIterable { case curl, double }

  enum Answer: Sendable {
    case whole(Int, String)
    case chunks([String], isCut: Bool)
    case nothing, silence
  }

  /// A controller whose server gives these answers in order.
  struct Rig {
    let controller: Controller
    let log = Shared<[LogEntry]>()
    let received: @Sendable () -> [String]

    init(_ subject: Subject, _ answers: [Answer], retries: Bool = false) throws {
      let server = try ScriptedServer { request, peer in
        switch answers[request.number - 1] {
        case .whole(let status, let body): peer.respond(status, ["X-Note": "n"], json: body)
        case .nothing: peer.close()
        case .silence: peer.hang()
        case .chunks(let pieces, let isCut):
          peer.writeHead()
          for piece in pieces + (isCut ? [] : [""]) { peer.writeChunk(piece.bytes) }
          peer.close()
        }
      }
      let double = TestTransporter(
        replies: answers.map {
          switch $0 {
          case .whole(let status, let body): .json(body, statusCode: status, headers: ["X-Note": "n"])
          case .nothing: .failure(.notResponding)
          case .silence: .response().delayed(by: Timeouts.never)
          case .chunks(let pieces, let isCut):
            .stream(pieces.map(\.bytes), interval: .milliseconds(1), thenFailing: isCut ? .interrupted : nil)
          }
        })
      let base: any HTTPTransport = subject == .curl ? CurlTransport() : double
      controller = Controller(
        defaultServerUrl: server.url,
        transport: retries ? base.retrying(RetryPolicy(initialDelay: .zero)) : base, log: log.append)
      received = {
        server.requests.map { "\($0.method) \($0.target) \($0.body.text)" }
          + double.requests.map {
            "\($0.method) \($0.url.dropFirst(server.url.absoluteString.count)) \($0.body?.text ?? "")"
          }
      }
    }
  }

  @Test(arguments: Subject.allCases) func aRequestArrivesAndItsResponseReturns(subject: Subject) async throws
  {
    let rig = try Rig(subject, [.whole(201, "[1]")])
    let response = try await rig.controller.response(
      CodableEndpoint<[Int]>(pathPrefix: "a b", method: .put, upload: .stream(chunks(["x".bytes]))))
    #expect(response.payload == [1] && response.statusCode == 201 && response.headers["x-note"] == "n")
    #expect(
      rig.received() == ["PUT /a%20b x"] && rig.log.value.map(\.statusCode) == [201]
        && response.metrics.bytesReceived == 3)
  }

  @Test(arguments: Subject.allCases) func failuresGiveTheirErrorsAndEvents(subject: Subject) async throws {
    let rig = try Rig(subject, [.nothing, .whole(401, #"{"error":"who"}"#), .chunks(["[1"], isCut: true)])
    #expect(try await failure { try await rig.controller.load(Endpoint<Data>()) }.kind == .notResponding)
    #expect(
      try await failure(as: ResponseError<EndpointDefaultServerError>.self) {
        try await rig.controller.load(Endpoint<Data>())
      }.serverError?.error == "who")
    #expect(try await failure { try await rig.controller.load(Endpoint<Data>()) }.kind == .interrupted)
    #expect(
      try await failure { try await rig.controller.load(Endpoint<Data>(headers: ["A": "\n"])) }.kind
        == .invalidRequest)
    #expect(
      try await rig.controller.events.prefix(2).all().map(\.kind) == [.notResponding, .unauthorized]
        && rig.received().count == 3)
  }

  @Test(arguments: Subject.allCases) func cancellationEndsALoad(subject: Subject) async throws {
    let rig = try Rig(subject, [.silence])
    let task = Task { try await rig.controller.load(Endpoint<Data>()) }
    try await eventually { rig.received().count == 1 }
    task.cancel()
    #expect(try await failure { try await task.value }.kind == .cancelled)
  }

  @Test(arguments: Subject.allCases) func aDownloadIsWholeOrLeavesTheOldFile(subject: Subject) async throws {
    let rig = try Rig(
      subject,
      [
        .chunks(["a", "b"], isCut: false), .chunks(["c"], isCut: true), .whole(404, "{}"), .whole(200, "new"),
      ])
    let folder = try Fixtures.newFolder()
    var states: [String?] = []
    for _ in 0..<4 {
      _ = try? await rig.controller.load(FileDownloadEndpoint(destination: folder / "f"))
      states.append((folder / "f").contents?.text)
    }
    #expect(states == ["ab", "ab", "ab", "new"] && folder.entries == ["f"])
  }

  @Test(arguments: Subject.allCases) func aStreamEndsOrThrows(subject: Subject) async throws {
    let rig = try Rig(
      subject, [.chunks(["data: a\n", "\ndata: b\n\n"], isCut: false), .chunks(["a\nb"], isCut: true)])
    #expect(
      try await rig.controller.stream(Endpoint<Data>()).serverSentEvents.all().map(\.data) == ["a", "b"])
    #expect(
      try await failure { try await rig.controller.stream(Endpoint<Data>()).lines.all() }.kind == .interrupted
    )
    #expect(rig.log.value.map(\.errorKind) == [nil, .interrupted])
  }

  @Test(arguments: Subject.allCases) func decoratorsWorkAboveIt(subject: Subject) async throws {
    let rig = try Rig(subject, [.nothing, .whole(503, ""), .whole(200, "1")], retries: true)
    #expect(
      try await rig.controller.load(CodableEndpoint<Int>()) == 1 && rig.log.value.map(\.attempt) == [1, 2, 3])
  }
}
