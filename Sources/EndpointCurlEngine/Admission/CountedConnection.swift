/// A connection as the queue counts it.
package class CountedConnection {
  /// The lane that counts it as busy.
  @exclusivity(unchecked) fileprivate(set) var lane: Lane?
  @exclusivity(unchecked) fileprivate(set) var transferCount: Int = 0
  /// It may be dead, so its lane takes no new transfer until it stirs or is left.
  private var isSuspect: Bool = false

  /// For the simulation, which has no sockets.
  package static var withoutSocket: CountedConnection { CountedConnection() }

  final var isIdle: Bool { transferCount == 0 }

  final func setSuspect(_ isSuspect: Bool, in admission: AdmissionQueue) {
    guard isSuspect != self.isSuspect, let lane else { return }
    self.isSuspect = isSuspect
    admission.update(lane) { lane.suspectCount += isSuspect ? 1 : -1 }
  }

  final func stopCounting(in admission: AdmissionQueue) {
    setSuspect(false, in: admission)
    guard let lane = lane.take() else { return }
    admission.update(lane) { lane.busyConnectionCount -= 1 }
  }
}

/// Keeping a lane's counts true as curl gives a transfer a connection, or makes it open one.
extension AdmissionQueue {
  /// Curl wants a new connection. Returns whether it may have one.
  package func claimNewConnection(for seat: Seat) -> Bool {
    guard let lane = seat.lane, seat.state == .unplaced else { return seat.state == .opening }
    guard !seat.shouldFollow, hasConnection(for: seat) else { return false }
    seat.state = .opening
    seat.isShakingHands = false
    update(lane) {
      lane.unplacedCount -= 1
      lane.reservedCount = max(0, lane.reservedCount - 1)
      lane.openers.append(seat)
    }
    return true
  }

  /// A transfer that was admitted to share must not make an idle connection busy past the caps.
  func mayTake(_ connection: CountedConnection, for seat: Seat) -> Bool {
    seat.state != .unplaced || !connection.isIdle || hasConnection(for: seat)
  }

  package func take(_ connection: CountedConnection, for seat: Seat) {
    guard let lane = seat.lane else { return }
    stopOpening(seat, hasFailed: false)
    // A connection to a proxy may come straight from another origin's transfer.
    if connection.lane !== lane { connection.stopCounting(in: self) }
    connection.transferCount += 1
    seat.state = .connected
    update(lane) {
      lane.unplacedCount -= 1
      lane.connectedCount += 1
      guard connection.lane == nil else { return }
      connection.lane = lane
      lane.busyConnectionCount += 1
      lane.reservedCount = max(0, lane.reservedCount - 1)
    }
  }

  /// The last to leave a connection keeps its reservation, in case the request is repeated.
  package func release(_ connection: CountedConnection, from seat: Seat) {
    guard let lane = seat.lane else { return }
    connection.transferCount -= 1
    let wasLast = connection.isIdle && connection.lane === lane
    if connection.isIdle { connection.stopCounting(in: self) }
    seat.state = .unplaced
    update(lane) {
      lane.connectedCount -= 1
      lane.unplacedCount += 1
      if wasLast { lane.reservedCount += 1 }
    }
  }

  /// Leaves a seat that has no connection unplaced in its lane, if it has one.
  func unseat(_ seat: Seat, hasFailed: Bool) {
    stopOpening(seat, hasFailed: hasFailed)
    guard seat.isFollowing else { return }
    seat.isFollowing = false
    seat.lane?.followers.removeAll { $0 === seat }
  }

  /// After a failure the followers all try for themselves. One by one, their limits would run out first.
  private func stopOpening(_ seat: Seat, hasFailed: Bool) {
    guard let lane = seat.lane, seat.state == .opening else { return }
    seat.state = .unplaced
    update(lane) {
      lane.openers.removeAll { $0 === seat }
      lane.unplacedCount += 1
      lane.reservedCount += 1
    }
    for follower in lane.followers {
      follower.isFollowing = false
      follower.mayFollow = !hasFailed
      dispatchSoon(follower)
    }
    lane.followers = []
  }
}
