import Glibc

/// A span of time, or a reading of the monotonic clock. `.max` stands for "never".
package typealias Nanoseconds = Int64

extension Nanoseconds {
  package static var now: Nanoseconds { Simulated.system?.now ?? Nanoseconds(reading: CLOCK_MONOTONIC) }

  init(reading clock: clockid_t) {
    var time = timespec()
    clock_gettime(clock, &time)
    self = Nanoseconds(time.tv_sec) &* 1_000_000_000 &+ Nanoseconds(time.tv_nsec)
  }

  package static var second: Nanoseconds { 1_000_000_000 }

  /// Any duration, without trapping: negative is zero, and a century or more is never.
  package init(clamping duration: Duration) {
    if duration <= .zero {
      self = 0
    } else if duration >= .century {
      self = .max
    } else {
      let (seconds, attoseconds) = duration.components
      self = seconds * .second + attoseconds / 1_000_000_000
    }
  }

  package func advanced(saturating span: Nanoseconds) -> Nanoseconds {
    let (sum, overflow) = addingReportingOverflow(span)
    return overflow ? .max : sum
  }

  package var inSeconds: Double { Double(self) / 1e9 }

  /// Such as "3 ms" or "2.5 s".
  package var readableText: String {
    let (unit, name): (Int64, String) = self < .second ? (1_000_000, "ms") : (.second, "s")
    let tenths = advanced(saturating: unit / 20) / (unit / 10)
    return tenths % 10 == 0 || tenths > 100
      ? "\(tenths / 10) \(name)" : "\(tenths / 10).\(tenths % 10) \(name)"
  }
}

extension Duration {
  /// This and anything longer count as never.
  static var century: Duration { .seconds(3_155_760_000) }

  /// A number of seconds from outside, which may be NaN or infinite.
  package init(clampingSeconds seconds: Double) {
    self = seconds < 3e9 ? .seconds(Swift.max(seconds, 0)) : .century
  }

  package var readableText: String { Nanoseconds(clamping: self).readableText }
}
