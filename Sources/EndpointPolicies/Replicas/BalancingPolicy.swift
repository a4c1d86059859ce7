import EndpointCore

/// How `balancing` chooses among replicas.
public struct BalancingPolicy: Hashable, Sendable {
  /// Which of the healthy replicas gets a request.
  public struct Preference: Hashable, Sendable {
    private let isOrdered: Bool

    /// The one with the fewest requests under way. Equals take turns.
    public static var fewestRequests: Preference { Preference(isOrdered: false) }
    /// The first in the list, so that the others only stand by.
    public static var givenOrder: Preference { Preference(isOrdered: true) }
  }

  /// Which of the healthy replicas gets a request.
  public var preference: Preference
  /// How long a replica that has failed is left alone. It doubles while the replica goes on failing.
  public var cooldown: Duration
  /// The longest that it is left alone.
  public var maxCooldown: Duration
  /// How long the addresses of a name are used before it is looked up again.
  public var lookupInterval: Duration

  /// By default a replica rests for 5 s to a minute, and a name is looked up every 10 s.
  public init(
    preference: Preference = .fewestRequests, cooldown: Duration = .seconds(5),
    maxCooldown: Duration = .seconds(60),
    lookupInterval: Duration = .seconds(10)
  ) {
    self.preference = preference
    self.cooldown = cooldown
    self.maxCooldown = maxCooldown
    self.lookupInterval = lookupInterval
  }
}
