/// Numbers the loop's rounds.
final class RoundCounter {
  @exclusivity(unchecked) private(set) var number: Int = 0

  func advance() { number &+= 1 }
}

/// Counts the work that one peer has caused in the current round.
struct RoundAllowance {
  private let limit: Int
  private var round: Int = -1
  private var spent: Int = 0

  init(limit: Int) { self.limit = limit }

  func isSpent(in rounds: RoundCounter) -> Bool { round == rounds.number && spent >= limit }

  mutating func spend(_ amount: Int, in rounds: RoundCounter) {
    spent = round == rounds.number ? spent + amount : amount
    round = rounds.number
  }
}
