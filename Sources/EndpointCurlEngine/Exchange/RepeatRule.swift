/// What follows when a request has gone out and its connection gave no byte of a response.
package enum RepeatRule {
  package enum Verdict: Equatable {
    case giveUp
    case sendAgain
    /// Other connections of the pool are likely to be as stale or as crowded, so it opens its own.
    case sendOnNewConnection
  }

  private static let lossesBeforeNewConnection: Int = 3
  private static let maxLosses: Int = 10
  /// Beside those, losses on a shared connection when no new one was to be had.
  static let maxExcusedLosses: Int = 100

  /// `lossCount` includes this loss. `wasRefused` means proof that the server never acted on the request.
  package static func verdict(isIdempotent: Bool, wasRefused: Bool, canResendBody: Bool, lossCount: Int)
    -> Verdict
  {
    guard isIdempotent || wasRefused, canResendBody, lossCount <= maxLosses else { return .giveUp }
    return lossCount < lossesBeforeNewConnection ? .sendAgain : .sendOnNewConnection
  }
}
