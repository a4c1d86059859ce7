/// What the server may know of a request, over all the times that it has gone out.
struct SendHistory {
  /// Whether the server may have acted on it.
  private(set) var hasLeft: Bool = false
  /// Whether the server has said that it did not act on it, the last time.
  private(set) var wasRefused: Bool = false
  /// How often it has gone out and got no byte of a response.
  private var lossCount: Int = 0
  private var excusedLossCount: Int = 0
  private(set) var needsNewConnection: Bool = false

  mutating func noteSending() {
    hasLeft = true
    wasRefused = false
  }

  mutating func noteRefusal(_ isProven: Bool) { wasRefused = isProven }

  mutating func noteLoss(isIdempotent: Bool, canResendBody: Bool, wasShared: Bool = false)
    -> RepeatRule.Verdict
  {
    // At the cap it must go on sharing. A server that keeps closing crowded connections is no fault of its own.
    if needsNewConnection && wasShared && excusedLossCount < RepeatRule.maxExcusedLosses {
      excusedLossCount += 1
    } else {
      lossCount += 1
    }
    // Any other request that has gone out again was refused each time before.
    if wasRefused && !isIdempotent { hasLeft = false }
    let verdict = RepeatRule.verdict(
      isIdempotent: isIdempotent, wasRefused: wasRefused, canResendBody: canResendBody, lossCount: lossCount)
    needsNewConnection = verdict == .sendOnNewConnection
    return verdict
  }
}
