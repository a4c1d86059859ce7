import EndpointCore

/// One origin's share of the connections, and its waiting requests.
final class HostState {
  /// Servers should allow at least this many streams on a connection (RFC 9113 §6.5.2).
  private static let streamsPerConnection: Int = 100

  fileprivate var waiting: FIFO<Transfer> = FIFO()
  fileprivate var waitingCount: Int = 0
  fileprivate var wholeConnections: Int = 0
  fileprivate var streams: Int = 0
  fileprivate var isInRotation: Bool = false
  fileprivate var isStarving: Bool = false
  /// Whether the origin's last response came over HTTP/2.
  var isMultiplexed: Bool = false
  /// Saves working out the route again while the settings stay the same.
  var lastRoute: RouteChoice?

  fileprivate var connections: Int {
    wholeConnections + (streams + Self.streamsPerConnection - 1) / Self.streamsPerConnection
  }
  fileprivate var isIdle: Bool { connections == 0 && waitingCount == 0 }
  fileprivate var hasSpareStream: Bool { streams % Self.streamsPerConnection != 0 }
}

/// Decides who gets a connection next: first come first served within a host, and hosts in turn.
///
/// Curl's own queue is not used, because time in it looks like a dead server.
final class AdmissionQueue {
  enum Standing {
    case outside, waiting, holdsConnection, holdsStream
  }

  private struct HostKey: Hashable {
    let origin: Origin
    let unixSocket: String?
  }

  private static let spareHosts: Int = 1024
  private let limits: ConnectionLimits
  private var hosts: [HostKey: HostState] = [:]
  private var lastHost: (key: HostKey, state: HostState)?
  private var sweepThreshold: Int = spareHosts
  /// Hosts with waiting requests that have no connection. They go first.
  private var starving: FIFO<HostState> = FIFO()
  /// Hosts with waiting requests that are under their own cap.
  private var rotation: FIFO<HostState> = FIFO()
  /// Hosts with waiting requests that may fit on a connection they already have.
  private var multiplexing: [HostState] = []
  private var connections: Int = 0
  private(set) var waitingCount: Int = 0
  private(set) var mayAdmit: Bool = false

  init(limits: ConnectionLimits) { self.limits = limits }

  /// Returns true if the transfer may go now. Otherwise `nextAdmitted` returns it later.
  func enter(_ transfer: Transfer) throws(TransportError) -> Bool {
    guard limits.perHost > 0, limits.total > 0 else {
      throw .invalidRequest("the connection limits must be above zero")
    }
    let host = host(
      for: HostKey(origin: transfer.request.url.origin, unixSocket: transfer.settings.unixSocket))
    transfer.host = host
    if host.waitingCount == 0, !mayAdmit, hasRoom(for: transfer, on: host) {
      admit(transfer, to: host)
      return true
    }
    guard waitingCount < limits.queued || (host.waitingCount == 0 && hasRoom(for: transfer, on: host)) else {
      throw TransportError(
        kind: .resources,
        message: "\(waitingCount) requests are already waiting. Raise maxQueuedRequests, or send fewer.")
    }
    transfer.standing = .waiting
    host.waiting.append(transfer)
    host.waitingCount += 1
    waitingCount += 1
    list(host)
    return false
  }

  func leave(_ transfer: Transfer) {
    guard let host = transfer.host.take() else { return }
    let standing = transfer.standing
    transfer.standing = .outside
    switch standing {
    case .outside: return
    case .holdsConnection: adjust(host, wholeConnections: -1, streams: 0)
    case .holdsStream: adjust(host, wholeConnections: 0, streams: -1)
    case .waiting:
      host.waitingCount -= 1
      waitingCount -= 1
      if host.waiting.count > 2 * host.waitingCount { host.waiting.removeAll { $0.standing != .waiting } }
    }
    list(host)
  }

  /// The transfer's response shows whether its origin multiplexes.
  func noteVersion(of transfer: Transfer, isMultiplexed: Bool) {
    guard let host = transfer.host, transfer.mayShareConnection else { return }
    host.isMultiplexed = isMultiplexed
    guard isMultiplexed, transfer.standing == .holdsConnection else { return }
    transfer.standing = .holdsStream
    adjust(host, wholeConnections: -1, streams: 1)
    list(host)
  }

  func nextAdmitted() -> Transfer? {
    guard mayAdmit else { return nil }
    while let host = nextHost() {
      while let first = host.waiting.first, first.standing != .waiting { _ = host.waiting.popFirst() }
      guard let transfer = host.waiting.first else { continue }
      guard hasRoom(for: transfer, on: host) else {
        if host.connections < limits.perHost { joinLine(host) }
        continue
      }
      _ = host.waiting.popFirst()
      host.waitingCount -= 1
      waitingCount -= 1
      admit(transfer, to: host)
      list(host)
      return transfer
    }
    mayAdmit = false
    return nil
  }

  func forgetHosts() { (hosts, lastHost) = ([:], nil) }

  /// The last eighth of the connections is kept for hosts that have none, so that stuck hosts starve nobody.
  private var sharedLimit: Int { limits.total - (limits.total > 1 ? max(1, limits.total / 8) : 0) }

  private func nextHost() -> HostState? {
    if let host = multiplexing.popLast() { return host }
    if connections < limits.total, let host = starving.popFirst() {
      host.isStarving = false
      return host
    }
    guard connections < sharedLimit, let host = rotation.popFirst() else { return nil }
    host.isInRotation = false
    return host
  }

  /// A busy HTTP/2 host would never give its connection back, unless it is made to drain.
  private var isAHostShutOut: Bool {
    guard connections >= limits.total else { return false }
    while let host = starving.first, host.waitingCount == 0 || host.connections > 0 {
      starving.popFirst()?.isStarving = false
      if host.waitingCount > 0 { joinLine(host) }
    }
    return !starving.isEmpty
  }

  private func hasRoom(for transfer: Transfer, on host: HostState) -> Bool {
    if isStream(transfer, on: host) && host.hasSpareStream && !isAHostShutOut { return true }
    return host.connections < limits.perHost
      && connections < (host.connections == 0 ? limits.total : sharedLimit)
  }

  private func isStream(_ transfer: Transfer, on host: HostState) -> Bool {
    host.isMultiplexed && transfer.mayShareConnection
  }

  /// Puts a host in line if it has waiting requests. One at its own cap drops out until a request leaves.
  private func list(_ host: HostState) {
    if host.waitingCount > 0 {
      if host.hasSpareStream { multiplexing.append(host) }
      joinLine(host)
    }
    mayAdmit = waitingCount > 0
  }

  private func joinLine(_ host: HostState) {
    if host.connections == 0 {
      if !host.isStarving { starving.append(host) }
      host.isStarving = true
    } else if !host.isInRotation {
      host.isInRotation = true
      rotation.append(host)
    }
  }

  private func admit(_ transfer: Transfer, to host: HostState) {
    let isStream = isStream(transfer, on: host)
    transfer.standing = isStream ? .holdsStream : .holdsConnection
    adjust(host, wholeConnections: isStream ? 0 : 1, streams: isStream ? 1 : 0)
  }

  private func adjust(_ host: HostState, wholeConnections: Int, streams: Int) {
    connections -= host.connections
    host.wholeConnections += wholeConnections
    host.streams += streams
    connections += host.connections
  }

  private func host(for key: HostKey) -> HostState {
    if let lastHost, lastHost.key == key { return lastHost.state }
    if hosts.count >= sweepThreshold {
      hosts = hosts.filter { !$0.value.isIdle }
      starving.removeAll(where: \.isIdle)
      rotation.removeAll(where: \.isIdle)
      sweepThreshold = 2 * hosts.count + Self.spareHosts
    }
    let host = hosts[key] ?? HostState()
    hosts[key] = host
    lastHost = (key, host)
    return host
  }
}
