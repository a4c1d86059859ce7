import EndpointCore
import Foundation

/// How far one origin's clock is ahead of ours, as learnt from its refusals.
final class ServerClock: Sendable {
  /// AWS takes a signature that is five minutes off, and S3 fifteen.
  private static let tolerance: TimeInterval = 240

  private let ownTime: @Sendable () -> Date
  private let stored: Locked<TimeInterval> = Locked(0)

  init(ownTime: @escaping @Sendable () -> Date) { self.ownTime = ownTime }

  var lead: TimeInterval { stored.withLock { $0 } }
  var now: Date { ownTime() + lead }

  /// Returns whether a signature that was made under `usedLead` was too far off.
  func correct(to serverTime: Date, after usedLead: TimeInterval) -> Bool {
    let measured = serverTime.timeIntervalSince(ownTime())
    guard abs(measured - usedLead) > Self.tolerance else { return false }
    stored.withLock { $0 = measured }
    return true
  }
}
