import EndpointCore

/// The health and the load of replicas, and the choice among them. It reads no clock itself.
///
/// 1. A replica that fails rests. When its rest is over, one request tries it, and the others keep away until that ends.
/// 2. Otherwise a request goes to the preferred one of those that are up. It avoids one that has asked for a pause, and
///    then one that another attempt of its load is at.
/// 3. If none is up, even those that rest are tried, as a request has nothing to lose.
package struct ReplicaTable {
  package struct Turn: Sendable {
    package let name: String
    /// Its place in the list, as a bit.
    let mask: UInt64
    fileprivate let isTrial: Bool
    fileprivate let generation: Int
  }

  package enum Verdict: Equatable {
    case answered
    case failed(byTimeout: Bool)
    /// The request ended for a reason of its own.
    case unknown
  }

  package enum Change: Equatable {
    case wentDown(rest: Nanoseconds)
    case cameBack
  }

  private struct Replica {
    let name: String
    var busyCount: Int = 0
    var failureCount: Int = 0
    var restEnd: Nanoseconds = 0
    var holdEnd: Nanoseconds = 0
    var isOnTrial: Bool = false
    var hasTimedOut: Bool = false
    /// Counts the changes of its health. A request that began before one brings old news.
    var generation: Int = 0

    var isUp: Bool { failureCount == 0 }
  }

  private let policy: BalancingPolicy
  private var replicas: [Replica] = []
  private var nextIndex: Int = 0

  package init(policy: BalancingPolicy) { self.policy = policy }

  package var hasReplicaUp: Bool { replicas.contains(where: \.isUp) }

  func mask(of names: [String]) -> UInt64 {
    replicas.indices.reduce(0) { names.contains(replicas[$1].name) ? $0 | Self.mask($1) : $0 }
  }

  /// Never all of them.
  func names(in mask: UInt64) -> [String] {
    let names = replicas.indices.filter { mask & Self.mask($0) != 0 }.map { replicas[$0].name }
    return names.count < replicas.count ? names : []
  }

  /// Replicas that stay keep their state.
  package mutating func setNames(_ names: [String]) {
    guard !names.elementsEqual(replicas.lazy.map(\.name)) else { return }
    let known = Dictionary(replicas.map { ($0.name, $0) }) { first, _ in first }
    replicas = names.map { known[$0] ?? Replica(name: $0) }
  }

  package mutating func begin(
    avoiding tried: [String], underWay: UInt64 = 0, canMove: Bool, triesResting: Bool, at now: Nanoseconds
  ) -> Turn? {
    let isOrdered = policy.preference == .givenOrder
    let start = isOrdered ? 0 : nextIndex
    func cost(_ index: Int) -> (Int, Int) {
      (
        (replicas[index].holdEnd > now ? 2 : 0) + (underWay & Self.mask(index) == 0 ? 0 : 1),
        isOrdered ? 0 : replicas[index].busyCount
      )
    }
    var preferred: Int?
    var trial: Int?
    var leastBad: Int?
    for offset in replicas.indices {
      let index = (start + offset) % replicas.count
      guard !tried.contains(replicas[index].name) else { continue }
      if replicas[index].isUp {
        if preferred.map({ cost(index) < cost($0) }) ?? true { preferred = index }
        if isOrdered && cost(index) == (0, 0) { break }
      } else if trial == nil && isDueForTrial(replicas[index], canMove: canMove, at: now) {
        trial = index
      } else if leastBad.map({ replicas[$0].hasTimedOut && !replicas[index].hasTimedOut }) ?? true {
        // One that fails quickly costs the least to ask.
        leastBad = index
      }
    }
    guard let index = trial ?? preferred ?? (triesResting ? leastBad : nil) else { return nil }
    nextIndex = index + 1
    replicas[index].busyCount += 1
    if trial != nil { replicas[index].isOnTrial = true }
    return Turn(
      name: replicas[index].name, mask: Self.mask(index), isTrial: trial != nil,
      generation: replicas[index].generation)
  }

  /// Whether the replica has failed since the turn began or is held, while one that is still to be tried would do better.
  package func shouldLeave(_ turn: Turn, avoiding tried: [String], at now: Nanoseconds) -> Bool {
    guard let own = replicas.first(where: { $0.name == turn.name }) else { return false }
    let hasFailed = !own.isUp && own.generation != turn.generation
    guard hasFailed || own.holdEnd > now else { return false }
    return replicas.contains { $0.isUp && (hasFailed || $0.holdEnd <= now) && !tried.contains($0.name) }
  }

  /// The replica has asked, with a 429, to be left alone.
  package mutating func hold(_ turn: Turn, until time: Nanoseconds) {
    guard let index = replicas.firstIndex(where: { $0.name == turn.name }) else { return }
    replicas[index].holdEnd = max(replicas[index].holdEnd, time)
  }

  /// For the response's head, and again if its body fails.
  package mutating func judge(_ turn: inout Turn, _ verdict: Verdict, at now: Nanoseconds) -> Change? {
    guard let index = replicas.firstIndex(where: { $0.name == turn.name }) else { return nil }
    if turn.isTrial { replicas[index].isOnTrial = false }
    let change =
      turn.generation == replicas[index].generation
      ? apply(verdict, to: index, isTrial: turn.isTrial, at: now) : nil
    turn = Turn(
      name: turn.name, mask: turn.mask, isTrial: false,
      generation: change == nil ? turn.generation : replicas[index].generation)
    return change
  }

  /// A trial that was never judged leaves its place to another.
  package mutating func end(_ turn: Turn) {
    guard let index = replicas.firstIndex(where: { $0.name == turn.name }) else { return }
    if turn.isTrial { replicas[index].isOnTrial = false }
    replicas[index].busyCount = max(0, replicas[index].busyCount - 1)
  }

  private static func mask(_ index: Int) -> UInt64 { 1 << UInt64(index % 64) }

  private mutating func apply(_ verdict: Verdict, to index: Int, isTrial: Bool, at now: Nanoseconds)
    -> Change?
  {
    switch verdict {
    case .answered where !replicas[index].isUp:
      replicas[index].failureCount = 0
      replicas[index].generation += 1
      return .cameBack
    case .failed(let byTimeout):
      replicas[index].hasTimedOut = byTimeout
      guard replicas[index].isUp || isTrial else { return nil }
      let rest = Nanoseconds(
        clamping: Backoff.delay(
          first: policy.cooldown, longest: max(policy.cooldown, policy.maxCooldown),
          earlierFailures: replicas[index].failureCount))
      replicas[index].failureCount += 1
      replicas[index].restEnd = now.advanced(saturating: rest)
      replicas[index].generation += 1
      return .wentDown(rest: rest)
    case .answered, .unknown: return nil
    }
  }

  /// A request that could not move on after a trial is given one only when no other has come for a cooldown.
  private func isDueForTrial(_ replica: Replica, canMove: Bool, at now: Nanoseconds) -> Bool {
    !replica.isOnTrial && replica.holdEnd <= now
      && replica.restEnd <= (canMove ? now : now - Nanoseconds(clamping: policy.cooldown))
  }
}
