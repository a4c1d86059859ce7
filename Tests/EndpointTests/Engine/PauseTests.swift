import Endpoint
import TestSupport
import TestTraits
import Testing

/// A container that is paused or throttled.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct PauseTests {
  @Test(arguments: [false, true]) func answersThatCameDuringAPauseAreNoTimeouts(limitsTotal: Bool)
    async throws
  {
    let (waiting, isPaused, answered) = (Shared(0), Shared(false), Shared(0))
    let server = try ScriptedServer { request, peer in
      if waiting.increment() == 400, let client = request.query("pid").flatMap({ pid_t($0) }) {
        kill(client, SIGSTOP)
        peer.pause(0.1)
        isPaused.value = true
        peer.respond(json: "1")
        peer.pause(3.2)
        kill(client, SIGCONT)
        return
      }
      while !isPaused.value { peer.pause(0.05) }
      peer.respond(json: "1")
      answered.increment()
    }
    defer { isPaused.value = true }
    await #expect(processExitsWith: .success) {
      [url = server.url as URL, limitsTotal = limitsTotal as Bool] in
      let timeouts = limitsTotal ? Timeouts(total: .seconds(3)) : Timeouts(firstByte: .seconds(3))
      let api = try EndpointClient(
        baseURL: "\(url)",
        transport: CurlTransport(options: .init(timeouts: timeouts), maxConnectionsPerHost: 400))
      try await concurrently(400) { _ in try await api.post("", query: ["pid": getpid()]) as Int }
    }
    #expect(answered.value == 399)
  }

  @Test func timersAreHeldOnlyAfterAGapAndNotForLong() {
    var catchUp = CatchUp()
    var now = 100 * Nanoseconds.second
    func round(after gap: Nanoseconds, isDue: Bool = true, isBusy: Bool = true) -> Bool {
      now += gap
      catchUp.noteRound(at: now, hasDueTimer: isDue, isBusy: isBusy)
      return catchUp.holdsTimers
    }
    let millisecond = Nanoseconds.second / 1000
    #expect(!round(after: .second, isDue: false))
    #expect(!round(after: millisecond))
    #expect(round(after: 60 * .second, isBusy: false))
    #expect(!round(after: millisecond, isBusy: false))
    #expect(round(after: 60 * .second))
    #expect((1...2000).first { _ in !round(after: millisecond) } == 1000)
    // A throttled loop runs little between its gaps.
    #expect(round(after: 90 * millisecond))
    #expect((1...2000).first { _ in !round(after: 90 * millisecond) } == 5)
  }
}
