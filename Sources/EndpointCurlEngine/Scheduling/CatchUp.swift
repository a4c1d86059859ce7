import EndpointCore

/// Holds the timers back after the loop has stood still, as in a paused or throttled container.
///
/// Answers that arrived meanwhile are read first, so that they do not fail as timeouts. That ends when nothing is
/// ready, or when the loop has worked for as long as it stood, and a second at most. It reads no clock itself.
package struct CatchUp {
  /// A longer gap between two rounds is time in which the loop did not run.
  private static let longestRound: Nanoseconds = .second / 50

  private var lastRound: Nanoseconds = 0
  private var timeLeft: Nanoseconds?

  package init() {}

  package var holdsTimers: Bool { timeLeft != nil }

  package mutating func noteRound(at now: Nanoseconds, hasDueTimer: Bool, isBusy: Bool) {
    let gap = now - exchange(&lastRound, with: now)
    if let left = timeLeft.map({ $0 - min(gap, Self.longestRound) }) {
      timeLeft = left > 0 && (isBusy || gap > Self.longestRound) ? left : nil
    } else if hasDueTimer && gap > Self.longestRound {
      timeLeft = min(gap, .second)
    }
  }
}
