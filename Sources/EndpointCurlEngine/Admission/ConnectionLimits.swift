import EndpointCore

package struct ConnectionLimits {
  private static let defaultPerHost: Int = 128

  let perHost: Int
  private(set) var total: Int
  let queued: Int
  /// The most HTTP/2 connections that are each kept for one request. They must not crowd out other hosts.
  let solo: Int
  /// Only a cap that the user set counts open streams. Otherwise they have their share of the descriptor budget.
  let perHostCountsStreams: Bool
  let totalCountsStreams: Bool
  private let wantedTotal: Int

  package init(perHost: Int?, total: Int?, queued: Int) {
    self.perHost = min(perHost ?? Self.defaultPerHost, 1 << 24)
    wantedTotal = min(total ?? max(1024, 2 * max(0, self.perHost)), 1 << 25)
    self.total = wantedTotal
    self.queued = queued
    solo = min(max(self.perHost, wantedTotal / 2), Self.descriptorShare)
    perHostCountsStreams = perHost != nil
    totalCountsStreams = total != nil
  }

  /// Connections that are not strictly needed must leave the daemon most of its descriptors.
  static var descriptorShare: Int { max(1, ProcessLimit.descriptors / 4) }

  /// Hosts take turns in the queue and not in the budget, so the queue should fill up first.
  mutating func fit(toDescriptors capacity: Int) {
    total = min(wantedTotal, max(1, capacity - capacity / 16))
  }
}
