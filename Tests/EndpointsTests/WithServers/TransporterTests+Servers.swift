import Endpoints
import ServerSupport
import TestSupport
import Testing

extension TransporterTests {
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
