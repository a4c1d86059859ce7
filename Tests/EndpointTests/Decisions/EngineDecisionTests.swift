import Endpoint
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

/// The engine's pure decisions, each alone. The other suites try them again over a socket.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct EngineDecisionTests {
  func clock(_ timeouts: Timeouts, rate: MinimumRate? = nil, deadline: Nanoseconds = .max) throws
    -> PhaseClock
  {
    PhaseClock(limits: try PhaseLimits(timeouts, minimumRate: rate), deadline: deadline, now: 0)
  }

  @Test func eachStageRunsAgainstItsOwnLimit() throws {
    let timeouts = Timeouts(
      queue: .seconds(1), resolve: .seconds(2), connect: .seconds(3), tlsHandshake: .seconds(4),
      firstByte: .seconds(5), idle: .seconds(6))
    let stages: [(PhaseClock.Stage, Timeouts.Phase)] = [
      (.queued, .queue), (.resolving, .resolve), (.connecting, .connect), (.handshaking, .tlsHandshake),
      (.waiting, .firstByte), (.receiving, .idle),
    ]
    for (index, (stage, phase)) in stages.enumerated() {
      var clock = try clock(timeouts)
      clock.enter(stage, at: 10)
      let end = 10 + Nanoseconds(index + 1) * .second
      #expect(clock.nextCheck == end)
      #expect(clock.expiredPhase(at: end - 1) == nil)
      #expect(clock.expiredPhase(at: end) == phase)
    }
  }

  @Test func bytesDeferIdleAndAPauseLeavesOnlyTheTotal() throws {
    var clock = try clock(Timeouts(idle: .seconds(2)), deadline: 100 * .second)
    clock.enter(.receiving, at: 0)
    clock.noteBytes(1, at: .second)
    #expect(clock.nextCheck == 3 * .second)
    clock.setPaused(true, at: 2 * .second)
    #expect(clock.expiredPhase(at: 99 * .second) == nil)
    #expect(clock.expiredPhase(at: 100 * .second) == .total)
  }

  @Test func eachDirectionOfADuplexExchangeHasItsOwnIdleLimit() throws {
    var clock = try clock(Timeouts(idle: .seconds(2)))
    clock.enter(.receiving, at: 0)
    clock.duplex = DuplexClock()
    clock.duplex?.noteMoving(.upload, at: 1)
    clock.duplex?.noteMoving(.response, at: 2)
    #expect(clock.nextCheck == 2 * .second + 1)
    clock.duplex?.noteStarved()
    #expect(clock.nextCheck == 2 * .second + 2)
    clock.setPaused(true, at: 3)
    clock.setPaused(false, at: 9 * .second)
    #expect(clock.nextCheck == 11 * .second)
    #expect(clock.duplex?.quietest?.direction == .response)
  }

  @Test func theRateIsJudgedWindowByWindow() throws {
    var clock = try clock(Timeouts(), rate: MinimumRate(bytesPerSecond: 10, over: .seconds(2)))
    clock.enter(.receiving, at: 0)
    clock.noteBytes(20, at: 1)
    #expect(clock.expiredPhase(at: 2 * .second) == nil)
    clock.noteBytes(19, at: 3 * .second)
    #expect(clock.expiredPhase(at: 4 * .second) == .minimumRate)
  }

  @Test func aPostGoesAgainOnlyAfterARefusal() {
    var history = SendHistory()
    history.noteSending()
    history.noteRefusal(true)
    #expect(history.noteLoss(isIdempotent: false, canResendBody: true) == .sendAgain)
    #expect(!history.hasLeft)
    history.noteSending()
    #expect(history.noteLoss(isIdempotent: false, canResendBody: true) == .giveUp)
    #expect(history.hasLeft)
  }

  @Test func aGetGoesTenTimesAndFromTheThirdOnANewConnection() {
    let verdicts = (1...11).map {
      RepeatRule.verdict(isIdempotent: true, wasRefused: false, canResendBody: true, lossCount: $0)
    }
    #expect(verdicts == [.sendAgain, .sendAgain] + repeatElement(.sendOnNewConnection, count: 8) + [.giveUp])
    #expect(
      RepeatRule.verdict(isIdempotent: true, wasRefused: true, canResendBody: false, lossCount: 1) == .giveUp)
  }

  @Test(arguments: [
    (200, false, 1, true), (404, false, 1, true), (401, false, 1, false), (413, true, 1, false),
    (200, false, 2, false),
  ])
  func onlyAPlainHistoryLetsAHandleBeReused(status: Int, hadBody: Bool, starts: Int, isPlain: Bool) {
    var history = HandleHistory(startCount: starts)
    #expect(!history.isPlain)
    history.noteSuccess(status: status, hadBody: hadBody)
    #expect(history.isPlain == isPlain)
  }

  @Test func silenceCountsFromTheOldestUnansweredRequest() {
    var liveness = Liveness(at: 0)
    liveness.noteRequest(at: 10 * .second)
    liveness.noteRequest(at: 11 * .second - 1)
    #expect(!liveness.isLongSilent(at: 11 * .second - 1))
    #expect(liveness.isLongSilent(at: 11 * .second))
    liveness.noteInput(at: 12 * .second)
    #expect(!liveness.wasSilent(since: 11 * .second))
  }

  @Test func theSameSilenceIsJudgedByTheNetworkAndTheStage() {
    func kind(_ stage: PhaseClock.Stage, _ change: (inout FailureFacts) -> Void = { _ in })
      -> TransportError.Kind
    {
      var facts = FailureFacts(.timeout(.total, limit: .second), stage: stage)
      change(&facts)
      return FailureClassifier.classify(facts).kind
    }
    #expect(kind(.queued) == .resources)
    #expect(kind(.connecting) == .notResponding)
    #expect(kind(.connecting) { $0.network = .noRoute } == .unreachable)
    #expect(kind(.connecting) { ($0.network, $0.isLocal) = (.noInterface, true) } == .notResponding)
    #expect(kind(.receiving) { $0.isPausedByReader = true } == .interrupted)
  }
}
