import EndpointCore

/// A transport's pools, by route. A busy route has several.
final class PoolSet {
  private static let maxIdlePools: Int = 64
  private let limits: ConnectionLimits
  private let time: TimeSource
  private let credentials: CredentialStore
  let tlsRecords: TLSRecords
  private var pools: [Route: [ConnectionPool]] = [:]
  /// Retired ones too.
  private var open: [ObjectIdentifier: ConnectionPool] = [:]

  init(limits: ConnectionLimits, time: TimeSource, environment: [String: String]) {
    self.time = time
    self.limits = limits
    credentials = CredentialStore(environment: environment)
    tlsRecords = TLSRecords(time: time, environment: environment)
  }

  enum Finding {
    /// The lane's own, even if that is retired by now, or else one for the lane.
    case pool(ConnectionPool)
    /// TLS files must be read first. The transfer is then dispatched again.
    case awaitingFiles
    case none(Credentials)
  }

  func find(for transfer: Transfer, in lane: Lane, by choice: RouteChoice, at now: Nanoseconds)
    throws(TransportError) -> Finding
  {
    let route = choice.route
    let fileTime = route.tls == nil && route.proxy == nil ? now : time.now()
    if let pool = lane.pool, pool.isUsable(at: now), pool.credentials.isCurrent(at: fileTime) {
      return .pool(pool)
    }
    guard let current = try credentials.current(for: route, asking: transfer, on: transfer.loop, at: fileTime)
    else { return .awaitingFiles }
    for pool in pools[route] ?? [] where now >= pool.expiry || !pool.credentials.hasSameSnapshots(as: current)
    {
      pool.retire()
    }
    if let pool = lane.pool { return .pool(pool) }
    let free = pools[route]?.first { pool in pool.hasRoom && !lane.group.lanes.contains { $0.pool === pool } }
    return free.map(Finding.pool) ?? .none(current)
  }

  func makePool(
    for transfer: Transfer, by choice: RouteChoice, credentials: Credentials, poller: Poller,
    lease: DescriptorLease
  ) throws(TransportError) -> ConnectionPool {
    let route = choice.route
    try CurlLibrary.start()
    evictIdlePool()
    let pool = try ConnectionPool(
      route: route, credentials: credentials, poller: poller, lease: lease,
      limits: limits,
      loop: transfer.loop)
    pools[route, default: []].append(pool)
    open[ObjectIdentifier(pool)] = pool
    if route.tls != nil || route.proxy?.origin.isSecure == true {
      tlsRecords.takeKeyLogWarning().map(transfer.warn)
    }
    if [route.tls?.trust, route.proxy?.trust].contains(.dangerouslyAcceptAnyCertificate) {
      transfer.warn(
        "certificates are not being verified, starting with \(transfer.request.origin): anyone on the path can read and change this traffic"
      )
    }
    return pool
  }

  func forget(_ pool: ConnectionPool) {
    pools[pool.route]?.removeAll { $0 === pool }
    if pools[pool.route]?.isEmpty == true { pools[pool.route] = nil }
  }

  var isEmpty: Bool { open.isEmpty }

  func close(_ pool: ConnectionPool) {
    forget(pool)
    open[ObjectIdentifier(pool)] = nil
    pool.close()
  }

  /// Frees descriptors for as long as someone lacks them: idle connections, the longest idle first, then idle pools.
  /// Returns false if another loop must act first.
  func giveWay(to budget: DescriptorBudget, as holder: AnyObject) -> Bool {
    let idle = open.values.flatMap { pool in pool.connections.all.filter(\.mayGiveWay).map { (pool, $0) } }
    for (pool, connection) in idle.sorted(by: { $0.1.lastUse < $1.1.lastUse }) where budget.shortfall > 0 {
      guard budget.isTurn(of: holder, idleSince: connection.lastUse) else { return false }
      pool.closeIdle(connection)
    }
    if budget.shortfall > 0 { budget.passTurn(from: holder) }
    for pool in open.values.filter({ $0.activeCount == 0 }).sorted(by: { $0.lastUse < $1.lastUse })
    where budget.shortfall > 0 { close(pool) }
    return true
  }

  func closeAll() {
    for pool in exchange(&open, with: [:]).values { pool.close() }
    pools = [:]
    credentials.forgetAll()
  }

  private func evictIdlePool() {
    let idle = pools.values.joined().filter { $0.activeCount == 0 }
    if idle.count >= Self.maxIdlePools { idle.min { $0.lastUse < $1.lastUse }?.retire() }
  }
}
