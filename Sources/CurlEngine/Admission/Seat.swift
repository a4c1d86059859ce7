/// A transfer's place with its host, from the queue until its hop ends.
final class Seat {
  enum State {
    case waiting, unplaced, opening, connected
  }

  let host: HostState
  let group: LaneGroup
  @exclusivity(unchecked) var state: State = .waiting
  /// Whether it takes only a connection that nothing else is using.
  @exclusivity(unchecked) var isSolo: Bool = false
  /// Nil while it waits.
  @exclusivity(unchecked) var lane: Lane?

  /// Whether it was admitted to a connection of its own.
  var hasOwnConnection: Bool { isSolo || group.sharing == .never }

  init(host: HostState, group: LaneGroup) {
    self.host = host
    self.group = group
  }
}
