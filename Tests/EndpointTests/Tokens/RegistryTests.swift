import Endpoint
import TestSupport
import TestTraits
import Testing

/// Registries that challenge in their own ways. Harbor's follows its `v2auth` middleware.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RegistryTests {
  let asked = Shared<[String]>()
  /// The token `repository-N` is good from this N on.
  let oldest = Shared(0)

  func registry(refuse: @escaping @Sendable (_ scope: Substring, Peer) -> Void) throws -> ScriptedServer {
    try ScriptedServer { [oldest] request, peer in
      let scope = request.target.split(separator: "/")[0]
      guard let header = request.headers["Authorization"] else {
        return peer.respond(401, ["WWW-Authenticate": #"Bearer realm="https://auth.test",scope="\#(scope)""#])
      }
      Int(header.trimmingPrefix("Bearer \(scope)-")) ?? -1 < oldest.value
        ? refuse(scope, peer) : peer.respond()
    }
  }

  func harbor() throws -> ScriptedServer {
    try registry { _, peer in peer.respond(401, ["WWW-Authenticate": #"Basic realm="harbor""#]) }
  }

  func api(_ server: ScriptedServer) -> Controller {
    Controller(
      defaultServerUrl: server.url,
      transport: CurlTransport().answeringChallenges(origin: server.url) { [asked] challenge in
        guard let scope = challenge["scope"] else { throw TestFailure("asked about \(challenge.scheme)") }
        asked.append(scope)
        return .bearer(AccessToken("\(scope)-\(asked.value.count)"))
      })
  }

  @Test(arguments: [RequestMethod.get, .post]) func harborsExpiredTokenIsReplacedOnceForAll(
    method: RequestMethod
  )
    async throws
  {
    let server = try harbor()
    let api = api(server)
    try await api.load(raw("a/tags", method: method))
    oldest.value = 2
    try await concurrently(20) { _ in try await api.load(raw("a/tags", method: method)) }
    #expect(asked.value == ["a", "a"])
  }

  @Test func eachOfHarborsRepositoriesKeepsItsToken() async throws {
    let server = try harbor()
    let api = api(server)
    for path in ["a/tags", "b/tags", "a/blobs/1"] { try await api.load(raw(path)) }
    let before = server.requests.count
    for path in ["a/tags", "b/tags"] { try await api.load(raw(path)) }
    #expect(asked.value == ["a", "b"])
    #expect(server.requests.count == before + 2)
  }

  @Test func aKeptTokenThatHarborRefusesInANewFolderIsReplaced() async throws {
    let server = try harbor()
    let api = api(server)
    for path in ["a/tags", "b/tags"] { try await api.load(raw(path)) }
    oldest.value = 2
    try await api.load(raw("a/blobs/1"))
    #expect(asked.value == ["a", "b", "a"])
  }

  @Test func harborsLastingRefusalEnds() async throws {
    let server = try harbor()
    let api = api(server)
    try await api.load(raw("a/tags"))
    oldest.value = .max
    #expect(try await failure(as: Rejected.self) { try await api.load(raw("a/tags")) }.statusCode == 401)
    #expect(server.requests.count == 2 + 3)
  }

  @Test(arguments: ["insufficient_scope", "denied"]) func a403IsAChallengeOnlyForAnotherScope(error: String)
    async throws
  {
    let server = try registry { scope, peer in
      peer.respond(
        403, ["WWW-Authenticate": #"Bearer realm="https://auth.test",scope="\#(scope)",error="\#(error)""#])
    }
    let api = api(server)
    try await api.load(raw("a/tags"))
    let isChallenge = error == "insufficient_scope"
    let body = try? await api.load(raw("b/tags"))
    #expect((body != nil) == isChallenge)
    #expect(asked.value == (isChallenge ? ["a", "b"] : ["a"]))
  }

  @Test func aOneShotUploadThatHarborRefusesLeavesANewTokenForTheNext() async throws {
    let server = try harbor()
    defer { server.stop() }
    let api = api(server)
    func upload() async throws {
      try await api.put(
        "a/blob",
        body: .stream(
          AsyncStream<Data> {
            $0.yield(Data([1]))
            $0.finish()
          }))
    }
    try await api.put("a/blob", body: .text("1"))
    oldest.value = 2
    #expect(try await failure(as: Rejected.self) { try await upload() }.statusCode == 401)
    try await upload()
  }
}
