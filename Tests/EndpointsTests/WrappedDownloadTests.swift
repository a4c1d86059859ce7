import Endpoints
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct WrappedDownloadTests {
  final class Wrapper: Transporter {
    let base = CurlTransport()

    func send(
      _ request: URLRequest,
      completionHandler: @escaping (Result<TransportationResult, CommunicatorError>) -> Void
    ) -> Request {
      base.send(request, completionHandler: completionHandler)
    }
  }

  struct Latest: Endpoint {
    let baseURL: URL
    let path = "latest"
    let method = HTTPMethod.get
  }

  @Test func anotherObjectBehindARedirectContinuesNoFile() async throws {
    let versions = [1, 2].map { Data([$0]) + Data(count: 299_998) + Data([$0]) }
    let (files, file) = (try FileServer(versions[0]), try Fixtures.newFolder() / "file")
    let front = try ScriptedServer { [url = files.url] request, peer in
      peer.respond(302, ["Location": "\(url)/v\(min(request.number, 2))"])
    }
    let communicator = Communicator(transporter: Wrapper())
    files.state.update { $0.cutAfter = 200_000 }
    await #expect(throws: CommunicatorError.self) {
      try await communicator.download(Latest(baseURL: front.url), to: file)
    }
    files.state.update { $0.body = versions[1] }
    _ = try await communicator.download(Latest(baseURL: front.url), to: file)
    #expect(file.contents == versions[1])
  }
}
