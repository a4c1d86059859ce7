import EndpointCore

/// What the queue needs to know of a pool.
protocol LanePool: AnyObject {
  var isRetired: Bool { get }
}

/// One origin's transfers in one pool, and the connections that they count for.
///
/// Curl alone picks a connection within a pool. So transfers that must be kept apart take different lanes.
final class Lane {
  /// Curl looks through a host's busy connections for every request, so thousands are spread over lanes.
  static let maxConnections: Int = 128

  unowned let group: LaneGroup
  /// Nil until the first transfer is dispatched.
  @exclusivity(unchecked) var anyPool: (any LanePool)?

  /// Admitted transfers that have no connection yet, and are opening none.
  @exclusivity(unchecked) var unplacedCount: Int = 0
  /// Connections that are promised to those. Whichever needs one first takes it.
  @exclusivity(unchecked) var reservedCount: Int = 0
  /// Transfers that are opening a connection.
  @exclusivity(unchecked) var openers: [ConnectionSlot] = []
  /// Transfers that are on a connection, and those connections.
  @exclusivity(unchecked) var connectedCount: Int = 0
  @exclusivity(unchecked) var busyConnectionCount: Int = 0
  /// The HTTP/2 connections that its transfers have opened and that are still open, idle ones included.
  @exclusivity(unchecked) var openConnectionCount: Int = 0
  /// Unplaced transfers that wait to see whether they can share an opener's connection.
  @exclusivity(unchecked) var followers: [ConnectionSlot] = []
  /// Transfers that were admitted to have a connection to themselves.
  @exclusivity(unchecked) var soloCount: Int = 0
  /// Whether it last served such transfers, and so has their idle connections.
  @exclusivity(unchecked) var wasSolo: Bool = false
  /// Connections that may be dead. Curl would give them new transfers as long as they have any.
  @exclusivity(unchecked) var suspectCount: Int = 0

  init(group: LaneGroup) { self.group = group }

  var transferCount: Int { unplacedCount + openers.count + connectedCount }
  var connectionCount: Int { reservedCount + openers.count + busyConnectionCount }
  var hasIdleConnection: Bool { openConnectionCount > busyConnectionCount + reservedCount }
  var takesNewTransfers: Bool { suspectCount == 0 && anyPool?.isRetired != true }
  var hasSpareStream: Bool {
    takesNewTransfers && group.sharing == .http2 && transferCount < connectionCount * group.streamLimit
  }
}
