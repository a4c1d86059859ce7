import EndpointCore

/// The lanes of one origin under one route, and what is known of its server.
package final class LaneGroup {
  enum Sharing {
    case unknown, never, http2
  }

  /// Where an admitted transfer goes.
  struct Placement {
    /// Nil for a new lane.
    let lane: Lane?
    /// False if it is to share a connection that is already counted.
    let reservesConnection: Bool
    /// Whether it takes only a connection that nothing else is using.
    var isSolo: Bool = false
  }

  /// Servers should allow at least this many streams on a connection (RFC 9113 §6.5.2).
  static let usualStreamLimit: Int = 100

  unowned let host: HostState
  let isForStreams: Bool
  private let multiplexes: Bool
  @exclusivity(unchecked) private(set) var lanes: [Lane] = []
  /// What the last connection turned out to be.
  @exclusivity(unchecked) private(set) var sharing: Sharing
  /// Beside an HTTP/1 connection there may still be a shared one, which a solo transfer must keep off.
  private var hasEverShared: Bool = false
  /// Curl does not tell the server's limit. It is lowered when a transfer finds every connection full.
  @exclusivity(unchecked) var streamLimit: Int = usualStreamLimit
  /// Waiting and admitted transfers.
  @exclusivity(unchecked) var transferCount: Int = 0

  package init(host: HostState, multiplexes: Bool, isForStreams: Bool = false) {
    self.isForStreams = isForStreams
    self.host = host
    self.multiplexes = multiplexes
    sharing = multiplexes ? .unknown : .never
  }

  /// Whether a shared connection takes no new transfer, and so needs a replacement beside it.
  var needsReplacementConnection: Bool {
    sharing == .http2 && lanes.contains { !$0.takesNewTransfers && $0.busyConnectionCount > 0 }
  }

  var hasSpareStream: Bool { lanes.contains(where: \.hasSpareStream) }

  /// Called when a connection's protocol becomes known.
  func noteConnection(isHTTP2: Bool) {
    if multiplexes {
      sharing = isHTTP2 ? .http2 : .never
      hasEverShared = hasEverShared || isHTTP2
    }
    streamLimit = Self.usualStreamLimit
  }

  /// A lowered limit may have been a passing one, so each transfer that leaves lets one more try.
  func relaxStreamLimit() {
    streamLimit = transferCount == 0 ? Self.usualStreamLimit : min(streamLimit + 1, Self.usualStreamLimit)
  }

  /// Nil if the transfer must wait. Solo transfers and the others mix only when no connection is left to open.
  func placement(wantsSolo: Bool, mayShare: Bool, mayOpen: Bool, cap: Int) -> Placement? {
    let mayMeetOthers = sharing != .never || hasEverShared
    let isSolo = wantsSolo && mayMeetOthers
    func shared(where suits: (Lane) -> Bool) -> Placement? {
      guard mayShare,
        let lane = lanes.first(where: { $0.hasSpareStream && suits($0) })
      else { return nil }
      return Placement(lane: lane, reservesConnection: false)
    }
    if !isSolo, let placement = shared(where: { $0.soloCount == 0 }) { return placement }
    guard mayOpen else { return shared { $0.wasSolo == isSolo } ?? shared { _ in true } }
    func suits(_ lane: Lane) -> Bool {
      lane.takesNewTransfers && lane.connectionCount < Lane.maxConnections
        && (isSolo ? lane.soloCount > 0 || lane.transferCount == 0 : lane.soloCount == 0 || !mayMeetOthers)
    }
    let lane =
      lanes.first { ($0.wasSolo == isSolo || !mayMeetOthers) && suits($0) } ?? lanes.first(where: suits)
    if lane?.hasIdleConnection != true, let other = laneWithIdleConnection(atCap: cap) {
      return Placement(lane: other, reservesConnection: true, isSolo: isSolo)
    }
    return Placement(lane: lane, reservesConnection: true, isSolo: isSolo)
  }

  func makeLane() -> Lane {
    lanes.removeAll { $0.transferCount == 0 && $0.anyPool?.isRetired != false }
    let lane = Lane(group: self)
    // Ahead of a lane that it stands in for, so that its connections are still preferred when that one is back.
    lanes.insert(lane, at: lanes.firstIndex { !$0.takesNewTransfers } ?? lanes.endIndex)
    return lane
  }

  /// With its idle connections the host may be at its cap. One of those then serves, whichever lane has it.
  private func laneWithIdleConnection(atCap cap: Int) -> Lane? {
    guard sharing == .http2,
      lanes.reduce(0, { $0 + max($1.openConnectionCount + $1.openers.count, $1.connectionCount) }) >= cap
    else { return nil }
    return lanes.first { $0.takesNewTransfers && $0.hasIdleConnection }
  }
}
