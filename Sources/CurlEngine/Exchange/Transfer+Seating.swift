import EndpointCore

/// Keeping the lane's counts true as curl gives the transfer a connection, or makes it open one.
extension Transfer {
  /// A server that closes a shared connection turns some of its requests away, and curl often cannot tell that
  /// from losing them. The first request on an idle connection is never among those.
  var wantsOwnConnection: Bool {
    hop.needsNewConnection
      || (!request.method.isIdempotent && settings.connection.multiplexesAllMethods != true)
  }

  /// Whether to wait for another transfer's handshake, as that connection may turn out to be shared.
  ///
  /// Curl can wait so too, but does not say that it does, and some versions forget to wake the waiters.
  var shouldFollow: Bool {
    guard let seat, seat.state == .unplaced, !seat.isSolo, seat.group.sharing != .never, hop.mayFollow else {
      return false
    }
    return seat.lane?.openers.isEmpty == false
  }

  /// A follower runs against the limit of the step that the opener is at.
  func follow() {
    guard let lane = seat?.lane, let opener = lane.openers.first else { return dispatch() }
    lane.followers.append(self)
    hop.isFollowing = true
    let stage: PhaseClock.Stage = opener.clock.stage == .handshaking ? .handshaking : .connecting
    if clock.stage == stage { reschedule() } else { enter(stage) }
  }

  func enterHandshake(at now: Nanoseconds) {
    enter(.handshaking, at: now)
    for follower in seat?.lane?.followers ?? [] where follower.clock.stage == .connecting {
      follower.enter(.handshaking, at: now)
    }
  }

  /// Curl wants a new connection. Returns whether it may have one, and otherwise notes why it is stopped.
  func claimNewConnection() -> Bool {
    guard let seat, let lane = seat.lane, seat.state == .unplaced else { return seat?.state == .opening }
    guard !shouldFollow, loop.admission.hasConnection(for: seat) else {
      hop.detour = .noConnection
      return false
    }
    seat.state = .opening
    loop.admission.update(lane) {
      lane.unplacedCount -= 1
      lane.reservedCount = max(0, lane.reservedCount - 1)
      lane.openers.append(self)
    }
    return true
  }

  /// Curl was stopped for want of a connection, and the transfer has been taken back from it.
  func awaitConnection() {
    guard let seat, let lane = seat.lane else { return }
    if shouldFollow { return follow() }
    if loop.admission.hasConnection(for: seat) { return dispatch() }
    if lane.busyConnectionCount > 0 {
      seat.group.streamLimit = max(1, lane.connectedCount / lane.busyConnectionCount)
    }
    requeue()
  }

  func requeue() {
    unseat(hasFailed: false)
    hop.mayFollow = true
    loop.admission.requeue(self)
    enter(.queued)
  }

  /// A transfer that was admitted to share must not make an idle connection busy past the caps.
  func mayTake(_ connection: Connection) -> Bool {
    guard let seat, seat.state == .unplaced, connection.isIdle else { return true }
    return loop.admission.hasConnection(for: seat)
  }

  func take(_ connection: Connection) {
    guard let seat, let lane = seat.lane else { return }
    stopOpening(hasFailed: false)
    // A connection to a proxy may come straight from another origin's transfer.
    if connection.lane !== lane { connection.stopCounting(in: loop.admission) }
    hop.connection = connection
    connection.transferCount += 1
    connection.requestCount += 1
    hop.wasRefused = false
    hop.streamEnding = nil
    seat.state = .connected
    if connection.isHTTP2 == true && seat.group.sharing == .never { seat.group.noteConnection(isHTTP2: true) }
    loop.admission.update(lane) {
      lane.unplacedCount -= 1
      lane.connectedCount += 1
      guard connection.lane == nil else { return }
      connection.lane = lane
      lane.busyConnectionCount += 1
      lane.reservedCount = max(0, lane.reservedCount - 1)
    }
  }

  /// The last to leave a connection keeps its reservation, in case the request is repeated.
  func leaveConnection() {
    guard let connection = hop.connection.take(), let seat, let lane = seat.lane else { return }
    connection.transferCount -= 1
    if let stream = hop.stream.take() { connection.streams[stream] = nil }
    let wasLast = connection.isIdle && connection.lane === lane
    if connection.isIdle { connection.stopCounting(in: loop.admission) }
    seat.state = .unplaced
    loop.admission.update(lane) {
      lane.connectedCount -= 1
      lane.unplacedCount += 1
      if wasLast { lane.reservedCount += 1 }
    }
  }

  /// Leaves the transfer unplaced in its lane, if it has one.
  func unseat(hasFailed: Bool) {
    stopOpening(hasFailed: hasFailed)
    guard hop.isFollowing else { return }
    hop.isFollowing = false
    seat?.lane?.followers.removeAll { $0 === self }
  }

  /// After a failure the followers all try for themselves. One by one, their limits would run out first.
  private func stopOpening(hasFailed: Bool) {
    guard let seat, let lane = seat.lane, seat.state == .opening else { return }
    seat.state = .unplaced
    loop.admission.update(lane) {
      lane.openers.removeAll { $0 === self }
      lane.unplacedCount += 1
      lane.reservedCount += 1
    }
    for follower in lane.followers {
      follower.hop.isFollowing = false
      follower.hop.mayFollow = !hasFailed
      loop.dispatchLater(follower)
    }
    lane.followers = []
  }
}
