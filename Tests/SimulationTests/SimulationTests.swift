import Endpoint
import TestTraits
import Testing

@testable import Simulation

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct SimulationTests {
  /// On a thread of its own, as it would block one of the shared pool's.
  func simulate<Value: Sendable>(_ body: @escaping @Sendable () throws -> Value) async throws -> Value {
    try await withCheckedThrowingContinuation { continuation in
      Thread.detachNewThread { continuation.resume(with: Result(catching: body)) }
    }
  }

  func expectNoBreach(in history: History) async throws {
    if let breach = try await simulate({ try Breach(in: history)?.shortened() }) { Issue.record("\(breach)") }
  }

  @Test(arguments: [1...200, 201...400] as [ClosedRange<UInt64>]) func everySeedKeepsTheInvariants(
    seeds: ClosedRange<UInt64>
  ) async throws {
    for seed in seeds { try await expectNoBreach(in: History(seed: seed)) }
  }

  @Test func aSeedGivesTheSameRunEachTime() async throws {
    for seed: UInt64 in 1...40 {
      let transcripts = try await simulate { try (1...2).map { _ in try History(seed: seed).transcript() } }
      #expect(transcripts[0] == transcripts[1], "seed \(seed)")
    }
  }

  @Test func aHistoryIsReplayedFromItsText() async throws {
    let history = History(seed: 7)
    let copy = try JSONDecoder().decode(History.self, from: Data(history.json.utf8))
    #expect(try await simulate { try copy.transcript() == history.transcript() })
  }

  @Test func requestsThatAStallHeldUpKeepTheRate() async throws {
    try await expectNoBreach(
      in: History(
        layers: [.rateLimited(perSecond: 10, burst: 1)], connections: 1,
        loads: Array(repeating: .init(time: 0, action: .get), count: 50),
        incidents: [.init(time: 0, fault: .trouble(.stalling, replicas: [0], lasting: 0.01))]))
  }

  @Test func aTokensRequestGoesAheadOfThoseThatWaitForIt() async throws {
    try await expectNoBreach(
      in: History(
        layers: [.rateLimited(perSecond: 2, burst: 1), .authorizing(tokenLife: 5)],
        loads: Array(repeating: .init(time: 0, action: .get), count: 200)))
  }

  @Test func aNewTokenDoesNotStartARoundOfReplicasAgain() async throws {
    try await expectNoBreach(
      in: History(
        layers: [
          .balancing(inOrder: false), .retrying(maxAttempts: 5), .authorizing(tokenLife: 5),
          .rateLimited(perSecond: 2, burst: 3),
        ],
        loads: [.init(time: 0, action: .getByLink, document: 1)],
        incidents: [.init(time: 0, fault: .trouble(.cuttingCompressed, replicas: [0, 1, 2], lasting: 60))]))
  }

  /// Rare histories: a partial file that changes under a range, tokens that expire in a queue, a stream past its total.
  @Test(arguments: [6178, 25276, 78382, 81067, 93321] as [UInt64]) func aRareSeedStaysClean(seed: UInt64)
    async throws
  {
    var history = History(seed: seed)
    history.connectionsPerDownload = 1
    history.layers.removeAll { if case .hedging = $0 { true } else { false } }
    try await expectNoBreach(in: history)
  }
}
