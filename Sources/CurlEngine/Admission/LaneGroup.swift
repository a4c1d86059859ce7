import EndpointCore

/// The lanes of one origin under one route, and what is known of its server.
final class LaneGroup {
  enum Sharing {
    case unknown, never, http2
  }

  /// Where an admitted transfer goes.
  struct Placement {
    /// Nil for a new lane.
    let lane: Lane?
    /// False if it is to share a connection that is already counted.
    let reservesConnection: Bool
  }

  /// Servers should allow at least this many streams on a connection (RFC 9113 §6.5.2).
  static let usualStreamLimit: Int = 100

  unowned let host: HostState
  private let multiplexes: Bool
  @exclusivity(unchecked) private(set) var lanes: [Lane] = []
  /// What the last connection turned out to be.
  @exclusivity(unchecked) private(set) var sharing: Sharing
  /// Curl does not tell the server's limit. It is lowered when a transfer finds every connection full.
  @exclusivity(unchecked) var streamLimit: Int = usualStreamLimit
  /// Waiting and admitted transfers.
  @exclusivity(unchecked) var transferCount: Int = 0

  init(host: HostState, multiplexes: Bool) {
    self.host = host
    self.multiplexes = multiplexes
    sharing = multiplexes ? .unknown : .never
  }

  /// Whether a shared connection takes no new transfer, and so needs a replacement beside it.
  var hasDrainingConnection: Bool {
    sharing == .http2 && lanes.contains { !$0.takesNewTransfers && $0.busyConnectionCount > 0 }
  }

  var hasSpareStream: Bool { lanes.contains { $0.takesNewTransfers && $0.hasSpareStream } }

  /// Called once for each connection, when its protocol is known.
  func noteConnection(isHTTP2: Bool) {
    if multiplexes { sharing = isHTTP2 ? .http2 : .never }
    streamLimit = Self.usualStreamLimit
  }

  /// Nil if the transfer must wait.
  func placement(mayShare: Bool, mayOpen: Bool) -> Placement? {
    if mayShare, let lane = lanes.first(where: { $0.takesNewTransfers && $0.hasSpareStream }) {
      return Placement(lane: lane, reservesConnection: false)
    }
    guard mayOpen else { return nil }
    let lane = lanes.first { $0.takesNewTransfers && $0.connectionCount < Lane.maxConnections }
    return Placement(lane: lane, reservesConnection: true)
  }

  func makeLane() -> Lane {
    lanes.removeAll { $0.transferCount == 0 && $0.pool?.isRetired != false }
    let lane = Lane(group: self)
    lanes.append(lane)
    return lane
  }
}
