import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ChallengeTests {
  @Test func basicIsAnsweredAndTheHookMayUseTheSameTransport() async throws {
    let (url, box) = (RealServer.httpbin.url, Shared<Controller?>(nil))
    let api = Controller(
      defaultServerUrl: url,
      transport: CurlTransport().answeringChallenges(origin: url) { _ in
        _ = try await failure(as: Rejected.self) { try await box.value?.load(raw("basic-auth/agent/sesame")) }
        return .basic(username: "agent", password: "sesame\n")
      })
    box.value = api
    defer { box.value = nil }
    #expect(try await api.load(raw("basic-auth/agent/sesame")).text.contains("agent"))
  }

  @Test func aRealRegistryGivesAndTakesABlob() async throws {
    let issuer = try ScriptedServer { request, peer in
      peer.respond(json: #"{"token": "\#(try! Self.token(for: request.query("scope")!))"}"#)
    }
    let login = client(
      nil, TransferOptions(connection: ConnectionOptions(connectTo: "127.0.0.1:\(issuer.port)")))
    let transport = CurlTransport().answeringChallenges(origin: RealServer.registry.url) { challenge in
      guard challenge.scheme == "bearer", let realm = challenge["realm"] else { return nil }
      let query = challenge.parameters.filter { ["service", "scope"].contains($0.key) }
      let reply: [String: String] = try await login.get(RequestPath(url: realm), query: query)
      return reply["token"].map { .bearer(AccessToken($0)) }
    }
    let registry = try EndpointClient(baseURL: "\(RealServer.registry.url)/v2", transport: transport)
    let (name, blob) = (UUID().uuidString.lowercased(), SeededRandom.bytes(100_000))
    let digest = "sha256:" + (try shell("sha256sum", input: blob).text.prefix(64))
    let started: EndpointResponse<Data> = try await registry.post("\(name)/blobs/uploads/")
    try await registry.put(
      RequestPath(url: try #require(started.headers["Location"])), body: .data(blob),
      query: ["digest": digest])
    #expect(try await registry.get("\(name)/blobs/\(digest)") as Data == blob)
    #expect((1...2).contains(issuer.requests.count))
  }

  static func token(for scope: String) throws -> String {
    func encoded(_ data: Data) -> String {
      data.base64EncodedString().replacing("+", with: "-").replacing("/", with: "_").replacing("=", with: "")
    }
    let parts = scope.components(separatedBy: ":")
    let certificate = try shell("openssl x509 -outform der -in \(Fixtures.tls("registry.pem"))")
      .base64EncodedString()
    let access =
      ["type": parts[0], "name": parts[1], "actions": parts[2].components(separatedBy: ",")] as [String: Any]
    let text = try [
      ["alg": "RS256", "typ": "JWT", "x5c": [certificate]],
      [
        "iss": "issuer", "aud": "registry", "exp": Int(Date().timeIntervalSince1970) + 300,
        "access": [access],
      ] as [String: Any],
    ].map { encoded(try JSONSerialization.data(withJSONObject: $0)) }.joined(separator: ".")
    return text + "."
      + encoded(try shell("openssl dgst -sha256 -sign \(Fixtures.tls("registry.key"))", input: text.bytes))
  }
}
