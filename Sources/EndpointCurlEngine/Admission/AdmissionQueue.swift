import EndpointCore

/// Decides who gets a connection next: first come first served within a host, and hosts in turn.
///
/// Curl's own queue is not used, because time in it looks like a dead server.
///
/// 1. A transfer is admitted to a lane, with a connection reserved or on the guess that it can share one.
/// 2. Curl picks its connection. If that is a shared one, the reservation is given back.
/// 3. If curl wants a new connection instead, the transfer must claim one. So the caps count real connections.
/// 4. If there is none to claim, the guess was wrong, and the transfer returns to the head of the queue.
package final class AdmissionQueue {
  private struct HostKey: Hashable {
    let origin: Origin
    let unixSocket: String?
    let isUncapped: Bool
  }

  private static let spareHosts: Int = 1024
  @exclusivity(unchecked) private var limits: ConnectionLimits
  private var hosts: [HostKey: HostState] = [:]
  private var lastHost: (key: HostKey, state: HostState)?
  private var sweepThreshold: Int = spareHosts
  /// Hosts with waiting requests that have no connection. They go first.
  private var starving: FIFO<HostState> = FIFO()
  /// Hosts with waiting requests that are under their own cap.
  private var rotation: FIFO<HostState> = FIFO()
  /// Hosts with waiting requests that may fit on a connection they already have.
  private var sharing: [HostState] = []
  @exclusivity(unchecked) private var connectionCount: Int = 0
  @exclusivity(unchecked) private var soloCount: Int = 0
  private(set) var waitingCount: Int = 0
  /// Admitted transfers that wait for the descriptor budget.
  private var budgetWaiterCount: Int = 0
  private var shareWaiters: ShareWaiters = ShareWaiters()
  private var ready: FIFO<ConnectionSlot> = FIFO()
  private var mayAdmit: Bool = false

  package init(limits: ConnectionLimits) { self.limits = limits }

  func host(of origin: Origin, unixSocket: String?, isStream: Bool) -> HostState {
    let key = HostKey(
      origin: origin, unixSocket: unixSocket, isUncapped: isStream && !limits.perHostCountsStreams)
    if let lastHost, lastHost.key == key { return lastHost.state }
    if hosts.count >= sweepThreshold {
      hosts = hosts.filter { !$0.value.isIdle }
      starving.removeAll(where: \.isIdle)
      rotation.removeAll(where: \.isIdle)
      sweepThreshold = 2 * hosts.count + Self.spareHosts
    }
    let host = hosts[key] ?? HostState(isUncapped: key.isUncapped)
    hosts[key] = host
    lastHost = (key, host)
    return host
  }

  /// Returns true if the transfer may go now. Otherwise `nextAdmitted` returns it later.
  package func enter(_ slot: ConnectionSlot, goesFirst: Bool = false) throws(TransportError) -> Bool {
    guard limits.perHost > 0, limits.total > 0 else {
      throw .invalidRequest("the connection limits must be above zero")
    }
    let placement = slot.host.waitingCount == 0 ? placement(for: slot, isItsTurn: true) : nil
    if placement == nil { try checkRoomToWait() }
    slot.host.transferCount += 1
    slot.group.transferCount += 1
    // What no cap counts takes nobody's turn.
    if let placement, !mayAdmit || (slot.host.isUncapped && !countsTowardTotal(slot.group)) {
      admit(slot, by: placement)
      return true
    }
    if goesFirst { slot.host.returned.append(slot) } else { slot.host.waiting.append(slot) }
    startWaiting(slot)
    return false
  }

  package var queuedCount: Int { waitingCount + budgetWaiterCount }

  var waitingCounts: [Origin: Int] {
    Dictionary(
      hosts.lazy.filter { $0.value.waitingCount > 0 }.map { ($0.key.origin, $0.value.waitingCount) },
      uniquingKeysWith: +)
  }

  func beginWaitingForBudget(_ slot: ConnectionSlot, isForShare: Bool) throws(TransportError) {
    try checkRoomToWait()
    budgetWaiterCount += 1
    guard isForShare, slot.hasOwnConnection, countsTowardTotal(slot.group) else { return }
    shareWaiters.beginWaiting(slot)
    mayAdmit = waitingCount > 0
  }

  func endWaitingForBudget(_ slot: ConnectionSlot) {
    budgetWaiterCount -= 1
    shareWaiters.endWaiting(slot)
  }

  func fit(toDescriptors capacity: Int) {
    let before = limits.total
    limits.fit(toDescriptors: capacity)
    if limits.total > before && waitingCount > 0 { mayAdmit = true }
  }

  private func checkRoomToWait() throws(TransportError) {
    guard queuedCount >= limits.queued else { return }
    throw TransportError(
      kind: .resources,
      message: "\(queuedCount) requests are already waiting. Raise maxQueuedRequests, or send fewer.")
  }

  private func countsTowardTotal(_ group: LaneGroup) -> Bool {
    !group.isForStreams || limits.totalCountsStreams
  }

  /// Takes an unplaced transfer out of its lane. It is the next of its host to be admitted.
  func requeue(_ slot: ConnectionSlot) {
    stopConnecting(slot, hasFailed: false)
    slot.mayFollow = true
    guard slot.state == .unplaced else { return }
    vacate(slot)
    slot.host.returned.append(slot)
    startWaiting(slot)
  }

  /// The transfer must have released its connection.
  package func leave(_ slot: ConnectionSlot, hasFailed: Bool) {
    stopConnecting(slot, hasFailed: hasFailed)
    slot.holder = nil
    let host = slot.host
    host.transferCount -= 1
    slot.group.transferCount -= 1
    slot.group.relaxStreamLimit()
    if slot.state == .waiting {
      slot.state = .left
      host.waitingCount -= 1
      waitingCount -= 1
      if host.waiting.count + host.returned.count > 2 * host.waitingCount {
        host.waiting.removeAll { $0.state != .waiting }
        host.returned.removeAll { $0.state != .waiting }
      }
    } else {
      vacate(slot)
      slot.state = .left
    }
    list(host)
  }

  /// Whether `nextAdmitted` may have something.
  var hasWork: Bool { mayAdmit || !ready.isEmpty }

  /// For a slot that has its lane, and must not be dispatched from inside one of curl's callbacks.
  func dispatchSoon(_ slot: ConnectionSlot) { ready.append(slot) }

  /// The next slot whose holder is to be dispatched.
  package func nextAdmitted() -> ConnectionSlot? {
    if let slot = ready.popFirst() { return slot }
    guard mayAdmit else { return nil }
    while let (host, isItsTurn) = nextHost() {
      guard let slot = host.nextWaiting() else { continue }
      guard let placement = placement(for: slot, isItsTurn: isItsTurn) else {
        if isUnderItsCap(slot) { joinLine(host) }
        continue
      }
      host.removeNextWaiting()
      host.waitingCount -= 1
      waitingCount -= 1
      admit(slot, by: placement)
      list(host)
      return slot
    }
    if let slot = admitInExchange() { return slot }
    mayAdmit = false
    return nil
  }

  /// The counts stay as they are, so it takes nobody's turn.
  private func admitInExchange() -> ConnectionSlot? {
    guard let (taker, giver) = shareWaiters.nextExchange(isUnderItsCap: isUnderItsCap) else { return nil }
    giver.holder?.requeue()
    guard
      let placement = taker.group.placement(
        wantsSolo: taker.wantsOwnConnection, mayShare: false, mayOpen: true, cap: limits.perHost)
    else { return nil }
    taker.host.withdraw(taker)
    waitingCount -= 1
    admit(taker, by: placement)
    return taker
  }

  /// Whether an unplaced transfer may open a connection.
  func hasConnection(for slot: ConnectionSlot) -> Bool { slot.lane?.reservedCount ?? 0 > 0 || mayOpen(slot) }

  /// Whether the caps leave room for a new connection beside one of the host's that takes no more transfers.
  func canReplaceConnection(of host: HostState) -> Bool {
    host.connectionCount <= limits.perHost && hasSpareConnections
  }

  var hasSpareConnections: Bool { connectionCount < sharedLimit }

  /// Changes a lane's counts, and keeps the totals in step. Waiting transfers get any room that comes of it.
  func update(_ lane: Lane, _ change: () -> Void) {
    let before = lane.connectionCount
    change()
    lane.reservedCount = min(lane.reservedCount, lane.unplacedCount)
    let (group, growth) = (lane.group, lane.connectionCount - before)
    guard growth != 0 || waitingCount > 0 else { return }
    let host = group.host
    host.connectionCount += growth
    if countsTowardTotal(group) { connectionCount += growth }
    assert(host.connectionCount >= 0 && lane.unplacedCount >= 0 && lane.connectedCount >= 0)
    if waitingCount > 0 { list(host) }
  }

  func forgetHosts() {
    hosts = [:]
    lastHost = nil
  }

  /// The last eighth of the connections is kept for hosts that have none, so that stuck hosts starve nobody.
  private var sharedLimit: Int { limits.total - (limits.total > 1 ? max(1, limits.total / 8) : 0) }

  /// Out of its turn, a host may only share the connections that it has.
  private func nextHost() -> (host: HostState, isItsTurn: Bool)? {
    if connectionCount < limits.total, let host = starving.popFirst() {
      host.isStarving = false
      return (host, true)
    }
    if connectionCount < sharedLimit, let host = rotation.popFirst() {
      host.isInRotation = false
      return (host, true)
    }
    guard let host = sharing.popLast() else { return nil }
    host.isListedForSharing = false
    return (host, false)
  }

  /// A busy HTTP/2 host would never give its connection back, unless it is made to drain.
  private var isAHostShutOut: Bool {
    guard connectionCount >= limits.total else { return false }
    while let host = starving.first, host.waitingCount == 0 || host.connectionCount > 0 {
      starving.popFirst()?.isStarving = false
      if host.waitingCount > 0 { joinLine(host) }
    }
    return !starving.isEmpty
  }

  private func placement(for slot: ConnectionSlot, isItsTurn: Bool) -> LaneGroup.Placement? {
    let mayShare = slot.group.sharing == .http2 && !slot.refusesSharing && !isAHostShutOut
    let wantsSolo = slot.refusesSharing || (slot.wantsOwnConnection && soloCount < limits.solo)
    return slot.group.placement(
      wantsSolo: wantsSolo, mayShare: mayShare, mayOpen: isItsTurn && mayOpen(slot), cap: limits.perHost)
  }

  private func mayOpen(_ slot: ConnectionSlot) -> Bool {
    isUnderItsCap(slot)
      && (!countsTowardTotal(slot.group)
        || connectionCount < (slot.host.connectionCount == 0 ? limits.total : sharedLimit))
  }

  /// One connection may pass the cap while another drains, or a single long poll would shut its host out.
  private func isUnderItsCap(_ slot: ConnectionSlot) -> Bool {
    let count = slot.host.connectionCount
    return slot.host.isUncapped || count < limits.perHost
      || (count == limits.perHost && slot.group.needsReplacementConnection)
  }

  private func admit(_ slot: ConnectionSlot, by placement: LaneGroup.Placement) {
    let lane = placement.lane ?? slot.group.makeLane()
    slot.lane = lane
    slot.state = .unplaced
    if placement.reservesConnection { lane.wasSolo = placement.isSolo }
    setSolo(placement.isSolo, for: slot)
    update(lane) {
      lane.unplacedCount += 1
      if placement.reservesConnection { lane.reservedCount += 1 }
    }
  }

  private func vacate(_ slot: ConnectionSlot) {
    assert(slot.state == .unplaced)
    setSolo(false, for: slot)
    guard let lane = slot.lane.take() else { return }
    update(lane) { lane.unplacedCount -= 1 }
  }

  private func setSolo(_ isSolo: Bool, for slot: ConnectionSlot) {
    guard slot.isSolo != isSolo else { return }
    slot.isSolo = isSolo
    slot.lane?.soloCount += isSolo ? 1 : -1
    soloCount += isSolo ? 1 : -1
  }

  private func startWaiting(_ slot: ConnectionSlot) {
    slot.state = .waiting
    if slot.holdsShare { shareWaiters.noteQueued(slot) }
    slot.host.waitingCount += 1
    waitingCount += 1
    list(slot.host)
  }

  /// Puts a host in line if it has waiting requests. One at its own cap drops out until a request leaves.
  private func list(_ host: HostState) {
    if host.waitingCount > 0 {
      if !host.isListedForSharing, host.nextWaiting()?.group.hasSpareStream == true {
        host.isListedForSharing = true
        sharing.append(host)
      }
      joinLine(host)
    }
    mayAdmit = waitingCount > 0
  }

  private func joinLine(_ host: HostState) {
    if host.connectionCount == 0 {
      if !host.isStarving { starving.append(host) }
      host.isStarving = true
    } else if !host.isInRotation {
      host.isInRotation = true
      rotation.append(host)
    }
  }
}
