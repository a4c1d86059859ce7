import Endpoint
import TestSupport
import TestTraits
import Testing

/// A token endpoint that refuses for a while.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TokenOutageTests {
  let server: ScriptedServer

  init() throws { server = try ScriptedServer.json() }

  func issuer(refusing count: Int, _ status: Int, _ headers: HeaderFields = [:]) throws -> ScriptedServer {
    try ScriptedServer { request, peer in
      request.number <= count ? peer.respond(status, headers) : peer.respond(json: #"{"access_token": "t"}"#)
    }
  }

  func api(_ issuer: ScriptedServer, retry: RetryPolicy? = RetryPolicy()) throws -> EndpointClient {
    try EndpointClient(
      baseURL: "\(server.url)",
      credentials: .token(.clientCredentials(tokenURL: issuer.url, clientID: "a", clientSecret: "b")),
      retry: retry)
  }

  @Test(arguments: [429, 503]) func aRefusalIsRetriedOnceForAllThePOSTsThatWait(status: Int) async throws {
    let issuer = try issuer(refusing: 1, status, ["Retry-After": "0.3"])
    let (api, start) = (try api(issuer), ContinuousClock.now)
    try await concurrently(150) { _ in try await api.load(raw(method: .post)) }
    #expect(.now - start >= .milliseconds(300))
    #expect(issuer.requests.count == 2)
    #expect(server.requests.count == 150)
  }

  @Test(arguments: [(503, 3), (400, 1), (401, 1)])
  func thePolicySaysHowOftenItIsAsked(status: Int, count: Int) async throws {
    let issuer = try issuer(refusing: .max, status)
    #expect(try await failure(as: Rejected.self) { try await api(issuer).load(raw()) }.statusCode == status)
    #expect(issuer.requests.count == count)
  }

  @Test func itIsLeftAloneForItsRetryAfter() async throws {
    let issuer = try issuer(refusing: 1, 429, ["Retry-After": "120"])
    let api = try api(issuer, retry: nil)
    for _ in 1...5 {
      #expect(try await failure(as: Rejected.self) { try await api.load(raw()) }.statusCode == 429)
    }
    #expect(issuer.requests.count == 1)
  }

  @Test func aLaterRequestWaitsOnlyForWhatIsLeft() async throws {
    let issuer = try issuer(refusing: 1, 429, ["Retry-After": "1.5"])
    defer { issuer.stop() }
    let api = try api(issuer, retry: RetryPolicy(maxDelay: .seconds(1)))
    #expect(try await failure(as: Rejected.self) { try await api.load(raw()) }.statusCode == 429)
    try await pause(0.6)
    try await api.load(raw())
  }
}
