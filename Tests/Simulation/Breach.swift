/// A history that broke an invariant.
public struct Breach: CustomStringConvertible, Sendable {
  public let invariant: Invariant
  public let detail: String
  public let history: History
  public let transcript: String

  /// The first breach in a run of the history, of any invariant or of this one.
  public init?(in history: History, of wanted: Invariant? = nil) throws {
    let run = try Run(history)
    let loads = run.loads
    let invariants = wanted.map { [$0] } ?? Invariant.allCases
    guard
      let found = invariants.lazy.compactMap({ invariant in
        run.breach(of: invariant, by: loads).map { (invariant, $0) }
      }).first
    else { return nil }
    (invariant, detail) = found
    self.history = history
    transcript = run.transcript
  }

  /// The same invariant's breach, in a history from which nothing more can be left out.
  public func shortened() throws -> Breach {
    var shortest = self
    var index = 0
    var failureCount = 0
    while case let candidates = shortest.history.simplifications, failureCount < candidates.count {
      if let shorter = try Breach(in: candidates[index % candidates.count], of: invariant) {
        (shortest, failureCount) = (shorter, 0)
      } else {
        (index, failureCount) = (index + 1, failureCount + 1)
      }
    }
    return shortest
  }

  public var description: String {
    """
    Seed \(history.seed) breaks \(invariant): \(detail)
    \(history)
    What happened:
    \(transcript)
    To replay it: swift run endpoint-simulation --replay '\(history.json)'
    """
  }
}

extension History {
  /// What the servers saw and the callers got.
  public func transcript() throws -> String { try Run(self).transcript }
}
