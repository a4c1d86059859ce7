import EndpointCore

/// One origin's share of the connections, and its waiting requests. Only `AdmissionQueue` changes it.
package final class HostState {
  private struct GroupKey: Hashable {
    let route: Route
    let isStream: Bool
  }

  private static let spareGroups: Int = 64

  /// Whether it holds the origin's open streams, apart from the cap per host.
  let isUncapped: Bool
  /// Transfers that were admitted and found no room after all. They came before those in `waiting`.
  var returned: FIFO<ConnectionSlot> = FIFO()
  var waiting: FIFO<ConnectionSlot> = FIFO()
  @exclusivity(unchecked) var waitingCount: Int = 0
  @exclusivity(unchecked) var transferCount: Int = 0
  @exclusivity(unchecked) var connectionCount: Int = 0
  var isInRotation: Bool = false
  var isStarving: Bool = false
  var isListedForSharing: Bool = false

  private var groups: [GroupKey: LaneGroup] = [:]
  private var sweepThreshold: Int = spareGroups
  /// Saves working out the route again while the settings stay the same.
  @exclusivity(unchecked) var lastRoute: (choice: RouteChoice, group: LaneGroup)?

  package init(isUncapped: Bool = false) { self.isUncapped = isUncapped }

  var isIdle: Bool { transferCount == 0 }

  func group(for choice: RouteChoice) -> LaneGroup {
    if groups.count >= sweepThreshold {
      groups = groups.filter { $0.value.transferCount > 0 }
      sweepThreshold = 2 * groups.count + Self.spareGroups
    }
    let key = GroupKey(route: choice.route, isStream: choice.isStream)
    let group =
      groups[key]
      ?? LaneGroup(host: self, multiplexes: choice.route.multiplexes, isForStreams: choice.isStream)
    groups[key] = group
    lastRoute = (choice, group)
    return group
  }

  /// The slot whose turn is next. Those that have left are dropped on the way.
  func nextWaiting() -> ConnectionSlot? {
    while let first = returned.first ?? waiting.first {
      if first.state == .waiting { return first }
      removeNextWaiting()
    }
    return nil
  }

  /// For a slot that is admitted out of its turn.
  func withdraw(_ slot: ConnectionSlot) {
    waiting.removeAll { $0 === slot }
    returned.removeAll { $0 === slot }
    waitingCount -= 1
  }

  func removeNextWaiting() { _ = returned.popFirst() ?? waiting.popFirst() }
}
