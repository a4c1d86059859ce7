import EndpointCore

/// What the queue needs of a transfer.
package protocol SlotHolder: AnyObject {
  /// Its turn has come, or the connection that it followed is ready or has failed.
  func dispatch()
  /// The connection that it follows has got to its handshake.
  func openerDidStartHandshake(at now: Nanoseconds)
  /// It waits for its share of the descriptors, and must do so in the queue again. See `ShareWaiters`.
  func requeue()
}

/// A transfer's place with its host, from the queue until its hop ends. `AdmissionQueue` changes its state.
package final class ConnectionSlot {
  enum State {
    case waiting, unplaced, opening, connected, left
  }

  let host: HostState
  let group: LaneGroup
  /// Nil once it has left.
  @exclusivity(unchecked) var holder: (any SlotHolder)?
  @exclusivity(unchecked) var wantsOwnConnection: Bool
  /// Whether it waits for a connection of its own, where others would share one.
  let refusesSharing: Bool
  /// Whether its load holds a share of the descriptors already, as a further range of an open file does.
  let holdsShare: Bool
  @exclusivity(unchecked) var state: State = .waiting
  /// Whether it takes only a connection that nothing else is using.
  @exclusivity(unchecked) var isSolo: Bool = false
  /// Nil while it waits.
  @exclusivity(unchecked) var lane: Lane?
  @exclusivity(unchecked) var isShakingHands: Bool = false
  @exclusivity(unchecked) var isFollowing: Bool = false
  @exclusivity(unchecked) var mayFollow: Bool = true

  package init(
    host: HostState, group: LaneGroup, holder: any SlotHolder, wantsOwnConnection: Bool,
    refusesSharing: Bool = false, holdsShare: Bool = false
  ) {
    self.holdsShare = holdsShare
    self.refusesSharing = refusesSharing
    self.host = host
    self.group = group
    self.holder = holder
    self.wantsOwnConnection = wantsOwnConnection
  }

  /// Whether it was admitted to a connection of its own.
  var hasOwnConnection: Bool { isSolo || group.sharing == .never }

  /// Whether to wait for another transfer's handshake, as that connection may turn out to be shared.
  ///
  /// Curl can wait so too, but does not say that it does, and some versions forget to wake the waiters.
  var shouldFollow: Bool {
    state == .unplaced && !isSolo && group.sharing != .never && mayFollow && lane?.openers.isEmpty == false
  }

  /// Returns whether the opener has got to its handshake.
  func follow() -> Bool {
    lane?.followers.append(self)
    isFollowing = true
    return lane?.openers.first?.isShakingHands == true
  }

  func noteHandshake(at now: Nanoseconds) {
    isShakingHands = true
    for follower in lane?.followers ?? [] { follower.holder?.openerDidStartHandshake(at: now) }
  }
}
