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
  package func claimNewConnection(for slot: ConnectionSlot) -> Bool {
    guard let lane = slot.lane, slot.state == .unplaced else { return slot.state == .opening }
    guard !slot.shouldFollow, hasConnection(for: slot) else { return false }
    slot.state = .opening
    slot.isShakingHands = false
    update(lane) {
      lane.unplacedCount -= 1
      lane.reservedCount = max(0, lane.reservedCount - 1)
      lane.openers.append(slot)
    }
    return true
  }

  /// A transfer that was admitted to share must not make an idle connection busy past the caps.
  func mayTake(_ connection: CountedConnection, for slot: ConnectionSlot) -> Bool {
    slot.state != .unplaced || !connection.isIdle || hasConnection(for: slot)
  }

  package func take(_ connection: CountedConnection, for slot: ConnectionSlot) {
    guard let lane = slot.lane else { return }
    stopOpening(slot, hasFailed: false)
    // A connection to a proxy may come straight from another origin's transfer.
    if connection.lane !== lane { connection.stopCounting(in: self) }
    connection.transferCount += 1
    slot.state = .connected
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
  package func release(_ connection: CountedConnection, from slot: ConnectionSlot) {
    guard let lane = slot.lane else { return }
    connection.transferCount -= 1
    let wasLast = connection.isIdle && connection.lane === lane
    if connection.isIdle { connection.stopCounting(in: self) }
    slot.state = .unplaced
    update(lane) {
      lane.connectedCount -= 1
      lane.unplacedCount += 1
      if wasLast { lane.reservedCount += 1 }
    }
  }

  /// Leaves a slot that has no connection unplaced in its lane, if it has one.
  func stopConnecting(_ slot: ConnectionSlot, hasFailed: Bool) {
    stopOpening(slot, hasFailed: hasFailed)
    guard slot.isFollowing else { return }
    slot.isFollowing = false
    slot.lane?.followers.removeAll { $0 === slot }
  }

  /// After a failure the followers all try for themselves. One by one, their limits would run out first.
  private func stopOpening(_ slot: ConnectionSlot, hasFailed: Bool) {
    guard let lane = slot.lane, slot.state == .opening else { return }
    slot.state = .unplaced
    update(lane) {
      lane.openers.removeAll { $0 === slot }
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
