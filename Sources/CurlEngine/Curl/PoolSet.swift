import EndpointCore

/// A transport's pools, by route. A busy route has several.
final class PoolSet {
  private static let maxIdlePools: Int = 64
  private let limits: ConnectionLimits
  private let time: TimeSource
  private let credentials: CredentialStore
  private var pools: [Route: [ConnectionPool]] = [:]
  private var cookies: CookieJar?

  init(limits: ConnectionLimits, time: TimeSource, environment: [String: String]) {
    self.time = time
    self.limits = limits
    credentials = CredentialStore(environment: environment)
  }

  /// The lane's pool, even if that is retired by now, or else one for the lane.
  ///
  /// Nil if TLS files must be read first. The transfer is then dispatched again.
  func pool(for transfer: Transfer, in lane: Lane, by choice: RouteChoice, at now: Nanoseconds)
    throws(TransportError)
    -> ConnectionPool?
  {
    let route = choice.route
    let fileTime = route.tls == nil && route.proxy == nil ? now : time.now()
    if let pool = lane.pool, pool.isUsable(at: now), pool.credentials.isCurrent(at: fileTime) { return pool }
    guard let current = try credentials.current(for: route, asking: transfer, on: transfer.loop, at: fileTime)
    else { return nil }
    for pool in pools[route] ?? [] where now >= pool.expiry || !pool.credentials.hasSameSnapshots(as: current)
    {
      pool.retire()
    }
    if let pool = lane.pool { return pool }
    let free = pools[route]?.first { pool in pool.hasRoom && !lane.group.lanes.contains { $0.pool === pool } }
    if let free { return free }
    try CurlLibrary.start()
    if route.keepsCookies && cookies == nil { cookies = CookieJar() }
    guard !route.keepsCookies || cookies != nil else {
      throw .invalidRequest("this libcurl has no cookie support")
    }
    evictIdlePool()
    let pool = try ConnectionPool(
      route: route, credentials: current, cookies: route.keepsCookies ? cookies : nil, limits: limits,
      loop: transfer.loop)
    pools[route, default: []].append(pool)
    if [route.tls?.trust, route.proxy?.trust].contains(.dangerouslyAcceptAnyCertificate) {
      transfer.warn(
        "certificates are not being verified, starting with \(transfer.request.url.origin): anyone on the path can read and change this traffic"
      )
    }
    return pool
  }

  func forget(_ pool: ConnectionPool) {
    pools[pool.route]?.removeAll { $0 === pool }
    if pools[pool.route]?.isEmpty == true { pools[pool.route] = nil }
  }

  func closeAll(in timers: TimerHeap) {
    for case let pool as ConnectionPool in timers.items { pool.close() }
    pools = [:]
    credentials.forgetAll()
  }

  private func evictIdlePool() {
    let idle = pools.values.joined().filter { $0.activeCount == 0 }
    if idle.count >= Self.maxIdlePools { idle.min { $0.lastUse < $1.lastUse }?.retire() }
  }
}
