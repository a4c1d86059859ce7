import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct PathTokenTests {
  @Test(arguments: [
    "aB3dE5fG7hI9jK1lM3nO5pQ7", "abcdefghijkl123456789xyz", "qWeRtYuIoPaSdFgHjKlZxCvB",
    "bot12:AAH-dqTcvCH1vGW_xfSeofSAs0K5PALDsaw",
  ])
  func aTokenInAPathIsInNoLogOrError(token: String) async throws {
    let server = try ScriptedServer { request, peer in
      peer.respond(404, json: #"{"message":"no \#(request.target)"}"#)
    }
    let log = Shared<[LogEntry]>()
    let api = try EndpointClient(
      baseURL: "\(server.url)/hooks/\(token)",
      transport: CurlTransport(options: TransferOptions().with { $0.trace = TraceOptions(bodyBytes: 200) }),
      log: log.append)
    let error = try await failure(as: Rejected.self) { try await api.post("send") }
    #expect(error.url.hasSuffix("REDACTED/send"))
    let texts = [error.description] + log.value.flatMap { [$0.message, $0.url ?? "", $0.route ?? ""] }
    #expect(texts.filter { $0.contains(token.suffix(12)) } == [])
  }

  @Test(arguments: [
    "3F2504E0-4F89-11D3-9A0C-0305E82C3301",
    "sha256:49bc20df15e412a64472421e13fe86ff1c5165e18b2afccf160d4dc19fe68a14",
    "nginx-deployment-66b6c48dd5-x7k2p", "CreateMultipartUploadV2", "customresourcedefinitions",
    "12345678901234567890123",
    "Annual-Report_2026-Final-Version.pdf", "backup-2026-12-31T10-00-00Z", "Meta-Llama-3-8B-Instruct-GGUF",
    "reports%2F2026%2Fjune-summary",
  ])
  func namesAndDigestsStayReadable(name: String) throws {
    #expect(try RequestURL("https://a.test/x/\(name)").description == "https://a.test/x/\(name)")
  }

  @Test func randomTokensAreFound() {
    var random = SeededRandom(seed: 24)
    let alphabet = Array("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")
    let tokens = (0..<2000).map { _ in String((0..<24).map { _ in random.pick(alphabet) }) }
    #expect(tokens.filter { PathTokens.find(in: "/a/" + $0) != [$0] } == [])
  }

  @Test(arguments: [22, 32, 68]) func soAreNearlyAllInBase64URL(length: Int) {
    var random = SeededRandom(seed: 25)
    let alphabet = Array("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")
    let tokens = (0..<1000).map { _ in String((0..<length).map { _ in random.pick(alphabet) }) }
    #expect(tokens.count { PathTokens.find(in: "/a/" + $0) != [$0] } <= 10)
  }
}
