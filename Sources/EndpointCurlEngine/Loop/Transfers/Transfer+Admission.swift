import EndpointCore

/// Finding a place among the host's connections.
extension Transfer: SlotHolder {
  /// A server that closes a shared connection turns some of its requests away, and curl often cannot tell that
  /// from losing them. The first request on an idle connection is never among those.
  var wantsOwnConnection: Bool {
    history.needsNewConnection || isLostIfRefused
  }

  /// Where libcurl never reports a refusal, sharing would lose requests to a healthy server.
  var refusesSharing: Bool { isLostIfRefused && !CurlLibrary.version.tracesFrames }

  private var isLostIfRefused: Bool {
    !request.method.isIdempotent && settings.connection.multiplexesAllMethods != true
  }

  /// A follower runs against the limit of the step that the opener is at.
  func follow(in slot: ConnectionSlot) {
    leases.takeSocket()
    noteWait()
    let stage: PhaseClock.Stage = slot.follow() ? .handshaking : .connecting
    if clock.stage == stage { reschedule() } else { enter(stage) }
  }

  func openerDidStartHandshake(at now: Nanoseconds) {
    if clock.stage == .connecting { enter(.handshaking, at: now) }
  }

  /// Curl wants a new connection. Returns whether it may have one, and otherwise notes why it is stopped.
  func claimNewConnection() -> Bool {
    guard let slot else { return false }
    if loop.admission.claimNewConnection(for: slot) { return true }
    detour = .noConnection
    return false
  }

  /// Curl was stopped for want of a connection, and the transfer has been taken back from it.
  func awaitConnection() {
    guard let slot, let lane = slot.lane else { return }
    if slot.shouldFollow { return follow(in: slot) }
    if loop.admission.hasConnection(for: slot) { return dispatch() }
    if lane.busyConnectionCount > 0 {
      slot.group.streamLimit = max(1, lane.connectedCount / lane.busyConnectionCount)
    }
    requeue()
  }

  func requeue() {
    guard let slot else { return }
    releaseLeases()
    slot.wantsOwnConnection = wantsOwnConnection
    loop.admission.requeue(slot)
    enter(.queued)
  }

  func take(_ connection: Connection) {
    guard let slot else { return }
    self.connection = connection
    connection.requestCount += 1
    receiving.noteNewStream()
    if connection.isHTTP2 == true && slot.group.sharing == .never { slot.group.noteConnection(isHTTP2: true) }
    loop.admission.take(connection, for: slot)
  }

  func leaveConnection() {
    guard let connection = connection.take(), let slot else { return }
    if let stream = stream.take() { connection.streams[stream] = nil }
    connection.upgradedTransfer = nil
    connection.lastUse = clock.lastActivity
    loop.admission.release(connection, from: slot)
  }
}
