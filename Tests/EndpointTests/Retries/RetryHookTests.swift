import Endpoint
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct RetryHookTests {
  static let quick = RetryPolicy(initialDelay: .zero)

  func api(
    _ server: ScriptedServer, _ policy: RetryPolicy = quick, decide: @escaping RetryDecision.Hook
  ) throws -> EndpointClient {
    try EndpointClient(baseURL: "\(server.url)", transport: CurlTransport().retrying(policy, decide: decide))
  }

  @Test(arguments: [503, 529], [false, true]) func aPostIsRetriedOnTheHooksWord(status: Int, isStream: Bool)
    async throws
  {
    let count = Shared(0)
    let server = try ScriptedServer { _, peer in
      count.increment() < 3
        ? peer.respond(status, json: #"{"error":"Loading model"}"#) : peer.respond(json: "1")
    }
    let api = try api(server) { request, response in
      request.method == .post && response.body.text.contains("Loading model") ? .retry : .byPolicy
    }
    if isStream {
      _ = try await api.stream("chat", method: .post, json: 7)
    } else {
      try await api.post("chat", json: 7)
    }
    #expect(server.requests.map(\.body.text) == ["7", "7", "7"])
  }

  @Test func stopEndsWhatThePolicyWouldRetry() async throws {
    let server = try ScriptedServer.json(#"{"error":{"code":"insufficient_quota"}}"#, status: 429)
    let error = await #expect(throws: Rejected.self) { try await api(server) { _, _ in .stop }.get("a") }
    #expect(error?.description.hasSuffix("Stopped after 1 attempt: the retry hook said to stop.") == true)
    #expect(server.requests.count == 1)
  }

  @Test func stopAlsoHoldsForTheClientsOwnRetries() async throws {
    let server = try ScriptedServer.json(status: 502)
    let api = try EndpointClient(
      baseURL: "\(server.url)", retry: Self.quick,
      transport: CurlTransport().retrying(Self.quick) { _, _ in .stop })
    await #expect(throws: Rejected.self) { try await api.get("a") }
    #expect(server.requests.count == 1)
  }

  @Test func byPolicyChangesNothing() async throws {
    let server = try ScriptedServer.json(status: 503)
    let api = try api(server) { _, _ in .byPolicy }
    await #expect(throws: Rejected.self) { try await api.get("a") }
    await #expect(throws: Rejected.self) { try await api.post("a") }
    #expect(server.requests.map(\.method) == ["GET", "GET", "GET", "POST"])
  }

  @Test func theAttemptsAndTheBudgetHold() async throws {
    let server = try ScriptedServer.json(status: 500)
    let api = try api(server, RetryPolicy(initialDelay: .zero, budget: .init(burst: 3, ratio: 0))) { _, _ in
      .retry
    }
    var counts: [Int] = []
    for _ in 0..<3 {
      await #expect(throws: Rejected.self) { try await api.post("a") }
      counts.append(server.requests.count)
    }
    #expect(counts == [3, 5, 6])
  }

  @Test func aPostThatMayHaveHadItsEffectIsNeverRepeated() async throws {
    let server = try ScriptedServer { request, peer in
      switch request.target {
      case "/cut": peer.close()
      case "/moved": peer.respond(303, ["Location": "/busy"])
      case "/done": peer.respond(201)
      default: peer.respond(503)
      }
    }
    let api = try api(server) { _, _ in .retry }
    await #expect(throws: TransportError.self) { try await api.post("cut") }
    await #expect(throws: Rejected.self) { try await api.post("moved") }
    await #expect(throws: Rejected.self) {
      try await api.post("moved", options: TransferOptions(followsRedirects: false))
    }
    try await api.post("done")
    await #expect(throws: Rejected.self) {
      try await api.post("once", options: TransferOptions(isSafeToRepeat: false))
    }
    #expect(server.requests.map(\.target) == ["/cut", "/moved", "/busy", "/moved", "/done", "/once"])
  }

  @Test func theHooksErrorEndsTheCall() async throws {
    let server = try ScriptedServer.json(status: 503)
    await #expect(throws: TestFailure.self) {
      try await api(server) { _, _ in throw TestFailure("no") }.get("a")
    }
    #expect(server.requests.count == 1)
  }
}
