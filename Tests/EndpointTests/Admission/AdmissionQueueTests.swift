import EndpointCore
import TestSupport
import TestTraits
import Testing

@testable import EndpointCurlEngine

/// Drives the queue with random events, as curl and callers would, and compares it with a plain model.
@Suite(.serialized, .sideBySide, .timeLimit(.minutes(5))) struct AdmissionQueueTests {
  final class Client: SlotHolder {
    let host: Int
    let number: Int
    var slot: ConnectionSlot!
    var connection: CountedConnection?

    init(host: Int, number: Int) {
      self.host = host
      self.number = number
    }

    func dispatch() {}
    func requeue() {}
    func openerDidStartHandshake(at now: Nanoseconds) {}
  }

  struct World {
    let limits: ConnectionLimits
    let queue: AdmissionQueue
    let groups: [LaneGroup]
    let hosts: [HostState]
    let isHTTP2: Bool
    var clients: [Client] = []
    var admitted: [Client] = []
    var count = 0

    init(perHost: Int, total: Int, hostCount: Int, isHTTP2: Bool) {
      limits = ConnectionLimits(perHost: perHost, total: total, queued: 1000)
      queue = AdmissionQueue(limits: limits)
      hosts = (0..<hostCount).map { _ in HostState() }
      groups = hosts.map { LaneGroup(host: $0, multiplexes: isHTTP2) }
      self.isHTTP2 = isHTTP2
    }

    var waiting: [Client] { clients.filter { $0.slot.state == .waiting } }

    /// Real connections that are busy or being opened.
    func connectionCount(of host: Int? = nil) -> Int {
      let own = clients.filter { $0.host == host ?? $0.host }
      return Set(own.compactMap { $0.connection.map(ObjectIdentifier.init) }).count
        + own.count { $0.slot.state == .opening }
    }

    mutating func arrive(at host: Int, wantsOwn: Bool) throws {
      count += 1
      let client = Client(host: host, number: count)
      client.slot = ConnectionSlot(
        host: hosts[host], group: groups[host], holder: client, wantsOwnConnection: wantsOwn)
      clients.append(client)
      if try queue.enter(client.slot) { admitted.append(client) }
    }

    /// What curl does next with a transfer that it has.
    func advance(_ client: Client, streams: Int) {
      guard let slot = client.slot, !slot.isFollowing else { return }
      if slot.state == .opening {
        slot.group.noteConnection(isHTTP2: isHTTP2)
        return connect(client, to: CountedConnection())
      }
      guard slot.state == .unplaced else { return }
      let shared = clients.compactMap(\.connection).first {
        $0.lane === slot.lane && $0.transferCount < streams
      }
      if isHTTP2, !slot.isSolo, let shared { return connect(client, to: shared) }
      guard !queue.claimNewConnection(for: slot) else { return }
      if slot.shouldFollow {
        _ = slot.follow()
      } else {
        slot.group.streamLimit = streams
        queue.requeue(slot)
      }
    }

    func connect(_ client: Client, to connection: CountedConnection) {
      client.connection = connection
      queue.take(connection, for: client.slot)
    }

    mutating func end(_ client: Client, hasFailed: Bool) {
      if let connection = client.connection { queue.release(connection, from: client.slot) }
      queue.leave(client.slot, hasFailed: hasFailed)
      clients.removeAll { $0 === client }
    }

    mutating func admit() {
      while let slot = queue.nextAdmitted() {
        if let client = slot.holder as? Client { admitted.append(client) }
      }
    }
  }

  @Test(arguments: 1...40, [false, true]) func capsHoldNobodyIsForgottenAndCountsReturnToZero(
    seed: Int, isHTTP2: Bool
  ) throws {
    var random = SeededRandom(seed: UInt64(seed))
    var world = World(
      perHost: random.int(1..<5), total: random.int(1..<10), hostCount: random.int(1..<6), isHTTP2: isHTTP2)
    let streams = random.pick([1, 3, 100])
    for _ in 0..<300 {
      let event = random.int(0..<10)
      if event < 3 || world.clients.isEmpty {
        try world.arrive(at: random.int(world.hosts.indices), wantsOwn: random.int(0..<3) == 0)
      } else if event < 8 {
        world.advance(random.pick(world.clients), streams: streams)
      } else {
        world.end(random.pick(world.clients), hasFailed: event == 9)
      }
      world.admit()
      try check(world)
    }
    for _ in 0..<2000 where !world.clients.isEmpty {
      for client in world.clients {
        if client.connection != nil {
          world.end(client, hasFailed: false)
        } else {
          world.advance(client, streams: streams)
        }
        world.admit()
      }
    }
    #expect(world.clients.isEmpty)
    #expect(
      world.hosts.allSatisfy { $0.connectionCount == 0 && $0.transferCount == 0 && $0.waitingCount == 0 })
    guard !isHTTP2 else { return }
    for host in world.hosts.indices {
      let order = world.admitted.filter { $0.host == host }.map(\.number)
      #expect(order == order.sorted())
    }
  }

  func check(_ world: World) throws {
    try #require(world.queue.waitingCount == world.waiting.count)
    try #require(world.connectionCount() <= world.limits.total)
    try #require(world.hosts.indices.allSatisfy { world.connectionCount(of: $0) <= world.limits.perHost })
    guard !world.isHTTP2 else { return }
    // Each HTTP/1 transfer that does not wait stands for one connection. Nobody waits while there is room for it.
    let active = world.clients.filter { $0.slot.state != .waiting }
    let total = world.limits.total
    for client in world.waiting {
      let own = active.count { $0.host == client.host }
      let room = own == 0 || total == 1 ? total : total - max(1, total / 8)
      try #require(own == world.limits.perHost || active.count >= room)
    }
  }
}
