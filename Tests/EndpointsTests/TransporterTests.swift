import Endpoints
import TestSupport
import TestTraits
import Testing

/// A user's wrapper: a plain class, not Sendable.
class Badging: Transporter {
  private let base: Transporter
  var count = 0
  var edit: (inout URLRequest) -> Void = { _ in }

  init(base: Transporter) { self.base = base }

  func send(
    _ request: URLRequest,
    completionHandler: @escaping (Result<TransportationResult, CommunicatorError>) -> Void
  ) -> Request {
    var badged = request
    count += 1
    badged.addValue("visitor", forHTTPHeaderField: "X-Badge")
    edit(&badged)
    return base.send(badged) { result in
      completionHandler(result.map { TransportationResult(response: $0.urlResponse, data: $0.data) })
    }
  }
}

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TransporterTests {
  func base(_ isCurl: Bool) -> any Transporter { isCurl ? CurlTransport() : URLSession.shared }

  @Test(arguments: [true, false]) func aWrapperWorksOverEitherBase(isCurl: Bool) async throws {
    let (server, wrapper) = (
      try ScriptedServer.json(#"{"id":2}"#, headers: ["X-Back": "1"]), Badging(base: base(isCurl))
    )
    let (communicator, endpoint) = (Communicator(transporter: wrapper), Call<Shipment>(baseURL: server.url))
    let responses = try await concurrently(30) { _ in try await communicator.performRequest(to: endpoint) }
    #expect(responses.allSatisfy { $0.body.id == 2 && $0.headers["x-back"] == "1" } && wrapper.count == 30)
    #expect(
      try await communicator.download(endpoint, to: Fixtures.newFolder() / "f").body.contents?.text
        == #"{"id":2}"#)
    #expect(try await communicator.stream(endpoint).lines.all() == [#"{"id":2}"#])
    #expect(server.requests.allSatisfy { $0.headers["X-Badge"] == "visitor" })
  }

  @Test(arguments: [true, false]) func eventsAndCancellationPassThroughAWrapper(isCurl: Bool) async throws {
    let (locked, silent, communicator) = (
      try ScriptedServer.json(status: 401), try ScriptedServer.silent(),
      Communicator(transporter: Badging(base: base(isCurl)))
    )
    for url in [locked.url, try ScriptedServer.deadURL()] {
      let error = try await failure(as: CommunicatorError.self) {
        try await communicator.performRequest(
          to: Call<Void>(baseURL: url, queryItems: [.init(name: "k", value: "hush")]))
      }
      #expect(!"\(error)".contains("hush"))
    }
    #expect(try await communicator.events.prefix(2).all().map(\.kind) == [.unauthorized, .notResponding])
    let task = Task { try await communicator.performRequest(to: Call<Data>(baseURL: silent.url)) }
    try await eventually { silent.requests.count == 1 }
    task.cancel()
    #expect(try await networkFailure { try await task.value }.kind == .cancelled)
    try await eventually { silent.openCount == 0 }
  }

  @Test(arguments: [true, false]) func aDownloadResumesThroughAWrapper(isCurl: Bool) async throws {
    let (files, file) = (try FileServer(SeededRandom.bytes(100_000)), try Fixtures.newFolder() / "f")
    files.state.update { $0.cutAfter = 5000 }
    let wrapped = Communicator(transporter: Badging(base: base(isCurl)))
    // URLSession hands over no part of a body that was cut.
    let first = isCurl ? wrapped : Communicator()
    #expect(
      try await networkFailure { try await first.download(Call<Void>(baseURL: files.url), to: file) }
        .kind == .interrupted)
    try await wrapped.download(Call<Void>(baseURL: files.url), to: file)
    #expect(file.contents == files.state.value.body)
    // The wrapper's header is not known before the request is made, so an overlap is compared.
    #expect(files.starts == [nil, isCurl ? 2500 : 5000])
  }
}
