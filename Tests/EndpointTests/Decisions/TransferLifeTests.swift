import EndpointCurlEngine
import TestSupport
import TestTraits
import Testing

@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct TransferLifeTests {
  func started(hasHooks: Bool = true, isSigned: Bool) -> TransferLife {
    var life = TransferLife(hasHooks: hasHooks)
    _ = life.start(isSigned: isSigned)
    return life
  }

  @Test func aHopWithoutHooksIsNeverAskedAbout() {
    var life = started(hasHooks: false, isSigned: false)
    life.noteWait(hasLeft: false)
    #expect(life.nextStep() == .send)
  }

  @Test(arguments: [false, true]) func aWaitVoidsTheAnswersUnlessTheHopHasLeft(hasLeft: Bool) {
    var life = started(isSigned: true)
    life.noteWait(hasLeft: hasLeft)
    #expect(life.nextStep() == (hasLeft ? .send : .ask))
  }

  @Test func aCancellationThatComesFirstStopsTheStart() {
    var life = TransferLife(hasHooks: false)
    let (failsNow, starts) = (life.cancel(), life.start(isSigned: false))
    #expect(!failsNow)
    #expect(!starts)
  }

  /// The caller and the engine act in any order that they could. The slot must be given back exactly once.
  @Test func everyHistoryGivesItsSlotBackOnce() {
    var random = SeededRandom(seed: 25)
    for _ in 0..<5000 {
      var life = started(isSigned: random.pick([true, false]))
      var (isAtGate, hasBeenAtGate, leaveCount) = (false, false, 0)
      func end() { if !life.end(hasSlot: random.pick([true, true, false])) { leaveCount += 1 } }
      for _ in 0..<random.int(0..<8) where life.isRunning {
        switch random.int(0..<5) {
        case 0 where !isAtGate: life.noteWait(hasLeft: false)
        case 1, 2: if life.nextStep() == .ask { (isAtGate, hasBeenAtGate) = (true, true) }
        case 3 where isAtGate: isAtGate = !life.proceed()
        case 4: end()
        default: break
        }
      }
      switch hasBeenAtGate ? life.release() : .nothing {
      case .withdraw: end()
      case .leaveQueue: leaveCount += 1
      case .nothing: if life.isRunning { end() }
      }
      #expect(leaveCount == 1)
    }
  }
}
