/// Which event loop closes an idle connection next, so that the longest idle of the whole process goes first.
///
/// Loops report only while descriptors are short, which keeps this off each request's path. An old report is
/// too early, never too late, so its loop is asked before another closes anything.
package struct IdleOrder<Holder: Hashable> {
  private typealias Report = (since: Nanoseconds, hasIdle: Bool)

  private var reports: [Holder: Report] = [:]
  private var shortageStart: Nanoseconds = 0

  package init() {}

  /// Notes that `holder` may have idle connections from any time.
  package mutating func add(_ holder: Holder) { reports[holder] = (0, false) }

  /// Returns the holder whose turn it then is.
  package mutating func remove(_ holder: Holder) -> Holder? {
    reports[holder] = nil
    return longestIdleHolder
  }

  /// A loop that has since reported no idle connection is not asked again, as it reports its next one by itself.
  package mutating func beginShortage(at now: Nanoseconds) { shortageStart = now }

  /// The holder that must act first, or nil if this connection may be closed.
  package mutating func holderAhead(of holder: Holder, idleSince since: Nanoseconds) -> Holder? {
    reports[holder] = (since, true)
    return earliestHolder { $0.since < since && ($0.hasIdle || $0.since < shortageStart) }
  }

  /// The holder whose turn it is, now that this one has no idle connection.
  package mutating func holder(afterEmptying holder: Holder, at now: Nanoseconds) -> Holder? {
    reports[holder] = (now, false)
    return longestIdleHolder
  }

  private var longestIdleHolder: Holder? { earliestHolder(where: \.hasIdle) }

  private func earliestHolder(where isIncluded: (Report) -> Bool) -> Holder? {
    var earliest: (holder: Holder?, since: Nanoseconds) = (nil, .max)
    for (holder, report) in reports where report.since < earliest.since && isIncluded(report) {
      earliest = (holder, report.since)
    }
    return earliest.holder
  }
}
