import Endpoints
import TestSupport
import Testing

/// A user's wrapper: a plain class, not Sendable.
private class Badging: Transporter {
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

@Suite(.timeLimit(.minutes(5))) struct TransporterTests {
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

  @Test func optionsAndUploadsAreCarriedThroughWrappers() async throws {
    let (server, silent) = (try ScriptedServer.json(), try ScriptedServer.silent())
    let communicator = Communicator(transporter: Badging(base: Badging(base: CurlTransport())))
    let form = RequestBody.multipart([.field("a", "1")])
    try await communicator.performRequest(
      to: Call<Void>(baseURL: server.secureURL, method: .post, options: Fixtures.trusting, uploadBody: form))
    #expect(
      server.requests[0].body.text.contains("name=\"a\"")
        && server.requests[0].headers["Content-Type"] == form.contentType)
    var pinned = Fixtures.trusting
    pinned.tls.pins = [Data(count: 32).base64EncodedString()]
    #expect(
      try await networkFailure {
        try await communicator.performRequest(to: Call<Void>(baseURL: server.secureURL, options: pinned))
      }.tlsFailure == .pin)
    let hasty = Call<Void>(
      baseURL: silent.url, options: .init(timeouts: Timeouts(firstByte: .milliseconds(50))))
    #expect(
      try await networkFailure { try await communicator.performRequest(to: hasty) }.timeout == .firstByte
        && server.requests.count == 1)
  }

  @Test func nothingIsSentWithoutItsOptions() async throws {
    struct Foreign: Transporter {
      func send(
        _ request: URLRequest,
        completionHandler: @escaping (Result<TransportationResult, CommunicatorError>) -> Void
      ) -> Request {
        nonisolated(unsafe) let completion = completionHandler
        let task = URLSession.shared.dataTask(with: request) { _, _, error in
          completion(error.map { .failure(.networkError(underlyingError: $0)) } ?? .success(.init(code: 200)))
        }
        task.resume()
        return Request(cancel: task.cancel)
      }
    }
    let (server, forgetful) = (try ScriptedServer.json(), Badging(base: CurlTransport()))
    forgetful.edit = { $0 = URLRequest(url: $0.url!) }
    for transporter: any Transporter in [
      URLSession.shared, Badging(base: URLSession.shared), forgetful, Foreign(),
    ] {
      let error = try await networkFailure {
        try await Communicator(transporter: transporter).performRequest(
          to: Call<Void>(baseURL: server.url, options: Fixtures.trusting))
      }
      #expect(
        error.kind == .invalidRequest && error.description.contains("cannot apply") && !error.requestWasSent)
    }
    #expect(server.connectionCount == 0)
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

  @Test func aResponseThatIsNotHTTPIsUnsupported() async throws {
    struct Odd: Transporter {
      func send(
        _ request: URLRequest,
        completionHandler: @escaping (Result<TransportationResult, CommunicatorError>) -> Void
      ) -> Request {
        let response = URLResponse(
          url: request.url!, mimeType: nil, expectedContentLength: 0, textEncodingName: nil)
        completionHandler(.success(TransporterResponse(response: response, data: Data())))
        return Request {}
      }
    }
    let error = try await failure(as: CommunicatorError.self) {
      try await Communicator(transporter: Odd()).performRequest(to: Call<Void>(baseURL: RealServer.plain.url))
    }
    #expect(error.description == CommunicatorError.unsupportedResponse.description)
    #expect(
      [-1, 0, 200, .max].map {
        TransportationResult(code: $0, headerFields: ["": "\n"]).urlResponse.statusCode
      } == [-1, 0, 200, .max])
  }
}
