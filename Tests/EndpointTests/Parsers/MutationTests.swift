import Foundation
import FuzzTargets
import TestSupport
import Testing

/// The short, seeded form of `scripts/stress fuzz`.
@Test(.timeLimit(.minutes(5)), arguments: FuzzTarget.allCases) func mutatedInputsKeepTheParsersProperties(
  target: FuzzTarget
) {
  var random = SeededRandom(seed: 14)
  let seed = Array(target.seed)
  for _ in 0..<1500 {
    var input = seed
    for _ in 0..<random.int(0..<5) {
      let start = random.int(0..<input.count + 1)
      let insertion = random.pick([
        [], [UInt8(random.int(0..<256))], [random.pick(seed)], Array(seed.suffix(random.int(0..<20))),
        Array("99999999999".utf8),
      ])
      input.replaceSubrange(start..<min(input.count, start + random.int(0..<3)), with: insertion)
    }
    #expect(throws: Never.self, "\(Data(input).base64EncodedString())") { try target.run(Data(input)) }
  }
}
