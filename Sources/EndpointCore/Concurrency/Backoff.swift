import Foundation

/// A wait that doubles with each failure in a row.
package enum Backoff {
  /// `first` after no earlier failure, and never over `longest`.
  package static func delay(first: Duration, longest: Duration, earlierFailures: Int) -> Duration {
    let factor = pow(2, Double(min(max(earlierFailures, 0), 62)))
    return min(
      Duration(clampingSeconds: Nanoseconds(clamping: first).inSeconds * factor), max(longest, .zero))
  }
}
