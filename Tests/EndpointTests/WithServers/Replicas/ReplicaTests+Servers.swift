import Endpoint
import ServerSupport
import TestSupport
import Testing

extension ReplicaTests {
  @Test func underLoadOneFreezesAndOneIsKilled() async throws {
    let replicas = try (1...3).map { _ in try OwnNginx() }
    let engine = CurlTransport(options: TransferOptions(timeouts: Timeouts(firstByte: .seconds(1))))
    let api = balanced(replicas.map(\.url), engine: engine)
    let (recorder, count, isOver, failedPosts) = (EventRecorder(api), Shared(0), Shared(false), Shared(0))
    async let load: [Void] = concurrently(16) { worker in
      while !isOver.value {
        let number = count.increment()
        if worker % 4 > 0 {
          try await api.load(raw("get/\(number)", method: worker % 4 == 1 ? .put : .get))
        } else if (try? await api.load(raw("post/\(number)", method: .post, body: "x".bytes))) == nil {
          failedPosts.increment()
        }
      }
    }
    for (outages, step) in [(1, replicas[0].freeze), (2, replicas[1].kill)] {
      let goal = count.value + 300
      try await eventually { count.value > goal }
      step()
      let frozen = try RequestURL(replicas[0].url).origin
      try await eventually {
        engine.statistics.replicaOutages == outages && engine.statistics.origins[frozen]?.inFlight == 0
      }
    }
    let goal = count.value + 300
    try await eventually { count.value > goal }
    isOver.value = true
    _ = try await load
    // It now acts on what it had been sent.
    replicas[0].thaw()
    try await client().load(raw(at: replicas[0].url))
    let posts = replicas.flatMap(\.handled).filter { $0.hasPrefix("/post/") }
    #expect(posts.count > 100)
    #expect(Set(posts).count == posts.count)
    #expect(failedPosts.value <= 8)
    #expect(recorder.kinds.isEmpty)
  }

  @Test func anUnusableListIsNamed() async throws {
    for urls in [[], [URL(string: "ftp://a")!], [URL(string: "http://a/?q")!]] {
      try await expectFailure(
        .invalidRequest, raw(at: RealServer.plain.url),
        by: Controller(transport: CurlTransport().balancing(across: urls)))
    }
  }

  @Test func aRequestMovesOnFromABadCertificate() async throws {
    let urls = [RealServer.expired.url, RealServer.secure.url]
    let transport = CurlTransport(options: Fixtures.onlyTrust).balancing(
      across: urls, policy: BalancingPolicy(preference: .givenOrder))
    try await Controller(defaultServerUrl: urls[0], transport: transport).load(raw("whoami", method: .post))
  }
}
