internal import CCurl
internal import CLinux
import EndpointCore
import Glibc

/// One multi handle: the connections, TLS sessions, CA store and DNS cache of one route.
///
/// Retiring a pool is how anything stale is dropped. New requests get a new pool, and the old one closes
/// when its last transfer ends.
final class ConnectionPool: Scheduled {
  /// Curl opens a pair for each multi handle, to wake it with.
  static let ownDescriptorCount: Int = 2
  /// A pool with this many transfers takes on no further lane.
  private static let capacity: Int = 128
  private static let maxHostsPerMinute: Int = 2000
  private static let stuckUploadTime: Nanoseconds = .second / 10
  private static let maxFruitlessRuns: Int = 16

  unowned let loop: EventLoop
  let poller: Poller
  let route: Route
  @exclusivity(unchecked) private(set) var credentials: Credentials
  let sessions: SessionShare?
  let connections: ConnectionTable = ConnectionTable()
  @exclusivity(unchecked) private(set) var isRetired: Bool = false
  @exclusivity(unchecked) private(set) var lastUse: Nanoseconds = .now
  @exclusivity(unchecked) private var activeHandles: [EasyHandle] = []
  @exclusivity(unchecked) private var pausableCount: Int = 0
  /// Whether a connection may have fallen idle since the idle ones were last closed.
  @exclusivity(unchecked) private var mayHaveIdleConnections: Bool = false
  private let maxIdleTime: Nanoseconds
  let expiry: Nanoseconds
  @exclusivity(unchecked) private var lease: DescriptorLease?
  @exclusivity(unchecked) private var multi: UnsafeMutableRawPointer?
  /// Handles that curl gets at the next `catchUp`.
  @exclusivity(unchecked) private var starting: [EasyHandle] = []
  @exclusivity(unchecked) private var startingSolo: [EasyHandle] = []
  @exclusivity(unchecked) private var spareHandles: [EasyHandle] = []
  /// Connections with input that no event of their socket will announce.
  @exclusivity(unchecked) private var unfinishedReads: [Connection] = []
  @exclusivity(unchecked) private var curlDeadline: Nanoseconds = .max
  private var sweepTime: Nanoseconds = .max
  @exclusivity(unchecked) private var recent: (hosts: Set<Destination>, since: Nanoseconds) = ([], 0)
  @exclusivity(unchecked) private var isAwaitingLoop: Bool = false
  /// How often curl's timers have run since anything last moved.
  @exclusivity(unchecked) private var fruitlessRunCount: Int = 0

  init(
    route: Route, credentials: Credentials, poller: Poller, lease: DescriptorLease,
    limits: ConnectionLimits, loop: EventLoop
  )
    throws(TransportError)
  {
    try CurlLibrary.start()
    self.loop = loop
    self.route = route
    self.credentials = credentials
    sessions = route.tls != nil && !CurlLibrary.version.poolsTLSSessions ? SessionShare() : nil
    self.lease = lease
    self.poller = poller
    // Without reuse there is no connection to age, and the pool is still worth keeping for its CA store.
    let connection = route.reusesConnections ? route.connection : ConnectionOptions()
    maxIdleTime = Nanoseconds(clamping: connection.maxIdleTime ?? Defaults.maxIdleTime)
    expiry = lastUse.advanced(saturating: Nanoseconds(clamping: connection.maxAge ?? Timeouts.never))
    multi = CurlLibrary.makeMulti()
    super.init()
    guard let multi,
      ep_multi_set_callbacks(multi, onSocket, onTimer, Unmanaged.passUnretained(self).toOpaque()) != 0,
      ep_multi_set_long(multi, CURLMOPT_PIPELINING, route.multiplexes ? Int(CURLPIPE_MULTIPLEX) : 0)
        == CURLM_OK,
      ep_multi_set_long(multi, CURLMOPT_MAXCONNECTS, min(limits.total, ConnectionLimits.descriptorShare))
        == CURLM_OK
    else {
      close()
      throw TransportError(kind: .resources, message: "libcurl could not make a connection pool")
    }
    loop.timers.schedule(self, noLaterThan: nextWake)
  }

  var activeCount: Int { activeHandles.count }
  var hasRoom: Bool { activeCount < Self.capacity }

  func transfers(on connection: Connection?) -> [Transfer] {
    guard let connection else { return [] }
    return activeHandles.compactMap(\.transfer).filter { $0.connection === connection }
  }

  /// Whether curl has no transfer on it. Curl may have finished one that it has not yet told us of.
  func isFree(_ connection: Connection) -> Bool {
    connection.isIdle
      || (!poller.isWatched(connection.socket)
        && !transfers(on: connection).contains(where: \.isPausedInCurl))
  }

  func isUsable(at now: Nanoseconds) -> Bool {
    !isRetired && now < expiry
  }

  func add(_ transfer: Transfer) throws(TransportError) -> EasyHandle {
    let easy = if let spare = spareHandles.popLast() { spare } else { try EasyHandle(pool: self) }
    try easy.prepare(for: transfer)
    easy.transfer = transfer
    noteProgress()
    if transfer.slot?.isSolo == true { startingSolo.append(easy) } else { starting.append(easy) }
    runSoon()
    easy.poolIndex = activeHandles.count
    activeHandles.append(easy)
    if easy.configured.mayPause { pausableCount += 1 }
    return easy
  }

  /// Never call it from one of curl's callbacks.
  func remove(_ easy: EasyHandle, at now: Nanoseconds) {
    easy.transfer = nil
    noteProgress()
    curl_multi_remove_handle(multi, easy.raw)
    if easy.history.isPlain && !isRetired { spareHandles.append(easy) }
    if let last = activeHandles.popLast(), last !== easy {
      last.poolIndex = easy.poolIndex
      activeHandles[easy.poolIndex] = last
    }
    lastUse = now
    if easy.configured.mayPause { pausableCount -= 1 }
    mayHaveIdleConnections = true
    if activeCount == pausableCount { loop.timers.schedule(self, noLaterThan: nextWake) }
  }

  /// Curl walks its whole DNS cache after every request, so a pool that has met too many hosts makes way.
  func note(_ destination: Destination, at now: Nanoseconds) {
    if now - recent.since > 60 * .second { recent = ([], now) }
    recent.hosts.insert(destination)
    if recent.hosts.count > Self.maxHostsPerMinute { retire() }
  }

  func retire() {
    isRetired = true
    loop.pools.forget(self)
    if multi != nil { loop.timers.schedule(self, noLaterThan: nextWake) }
  }

  func close() {
    isRetired = true
    spareHandles = []
    starting = []
    startingSolo = []
    if let multi = multi.take() { BrokenPipeGuard.keepingHandler { curl_multi_cleanup(multi) } }
    poller.unwatchAll(by: self)
    // An idle host may hold on to this pool, and must not keep old snapshots open through it.
    credentials = Credentials()
    lease = nil
    loop.timers.remove(self)
  }

  /// Curl cannot be told to close a connection. So a handle with no transfer is started, is given an idle connection
  /// to that origin, and is stopped by its callbacks before it sends anything.
  func closeIdle(_ connection: Connection) {
    guard connection.mayGiveWay, multi != nil else { return }
    let countBefore = connections.all.count
    probe(like: connection)
    // Curl may have closed another of the origin's instead. If it closed none, this one goes with its pool.
    guard connections.all.count >= countBefore else { return }
    connection.hasResistedClosing = true
    retire()
  }

  private func probe(like connection: Connection) {
    guard let easy = try? EasyHandle(pool: self),
      (try? easy.prepareToCloseConnection(of: connection.choice)) != nil
    else { return }
    withoutMultiplexing {
      guard curl_multi_add_handle(multi, easy.raw) == CURLM_OK else { return }
      runCurl(on: CURL_SOCKET_TIMEOUT, mask: 0)
      BrokenPipeGuard.keepingHandler { curl_multi_remove_handle(multi, easy.raw) }
    }
    runSoon()
  }

  /// Curl looks for dead connections when a handle starts, and at most once a second.
  func sweepSoon() {
    sweepTime = min(sweepTime, .now + .second + .second / 20)
    loop.timers.schedule(self, noLaterThan: sweepTime)
  }

  private func sweep() {
    sweepTime = .max
    guard let connection = connections.all.first(where: \.hasResistedClosing) else { return }
    probe(like: connection)
    if connections.all.contains(where: \.hasResistedClosing) { sweepSoon() }
  }

  /// Curl has no such option for one handle. It picks a connection in the handle's first run.
  private func withoutMultiplexing(_ work: () -> Void) {
    _ = ep_multi_set_long(multi, CURLMOPT_PIPELINING, 0)
    work()
    _ = ep_multi_set_long(multi, CURLMOPT_PIPELINING, route.multiplexes ? Int(CURLPIPE_MULTIPLEX) : 0)
  }

  func socketIsReady(_ socket: Int32, events: UInt32) {
    if route.isUpgrade, let transfer = connections[socket: socket]?.upgradedTransfer {
      return transfer.serveUpgrade(isReadable: events != EPOLLOUT.rawValue)
    }
    if !loop.openers.isEmpty { loop.openers[socket]?.checkConnected(socket) }
    if route.maySpeakHTTP2, let connection = connections[socket: socket] {
      connection.guardAgainstSpinning(on: events, in: self)
      if route.multiplexes && events & EPOLLIN.rawValue != 0 {
        connection.noteInput(at: .now, in: loop.admission)
      }
    }
    if pausableCount > 0 && CurlLibrary.version.pausesBothDirections && events & EPOLLIN.rawValue != 0 {
      for transfer in transfers(on: connections[socket: socket]) { transfer.keepReadingWhileStarved() }
    }
    fruitlessRunCount = 0
    var mask: Int32 = 0
    if events & (EPOLLIN.rawValue | EPOLLHUP.rawValue | EPOLLERR.rawValue) != 0 { mask |= CURL_CSELECT_IN }
    if events & EPOLLOUT.rawValue != 0 { mask |= CURL_CSELECT_OUT }
    // That libcurl would also read for a paused transfer, which is told of its input when it resumes.
    if CurlLibrary.version.forgetsBufferedInput, let connection = connections[socket: socket],
      connection.isHTTP2 == true, !transfers(on: connection).contains(where: \.isReceivingPaused)
    {
      mask |= CURL_CSELECT_IN
    }
    guard route.maySpeakHTTP2 && CurlLibrary.version.mishandlesEarlyAnswers else {
      return act(on: socket, mask: mask)
    }
    // Told only that it can read, curl would hold a request's body back until the answer may have come.
    act(on: socket, mask: mask | CURL_CSELECT_OUT)
    endStuckUploads(on: socket)
  }

  /// With a whole response in hand, curl stops reading. An upload that has used its window then never learns
  /// of more, or of the stream's reset, while the unread frames keep the loop spinning.
  private func endStuckUploads(on socket: Int32) {
    guard let connection = connections[socket: socket], connection.hasAnsweredUpload, !connection.isIdle
    else { return }
    let stuckSince = Nanoseconds.now - Self.stuckUploadTime
    for transfer in transfers(on: connection)
    where !transfer.sending.isStarved && transfer.clock.lastActivity < stuckSince {
      transfer.endIfAnsweredWhole()
    }
  }

  /// Runs curl's due timers, which is also what starts a new transfer.
  func catchUp() {
    guard multi != nil else { return }
    fruitlessRunCount += 1
    if !startingSolo.isEmpty {
      withoutMultiplexing {
        start(exchange(&startingSolo, with: []))
        runCurl(on: CURL_SOCKET_TIMEOUT, mask: 0)
      }
    }
    if !starting.isEmpty { start(exchange(&starting, with: [])) }
    isAwaitingLoop = false
    act(on: CURL_SOCKET_TIMEOUT, mask: 0)
    for connection in exchange(&unfinishedReads, with: []) where !connection.isClosed {
      socketIsReady(connection.socket, events: EPOLLIN.rawValue)
    }
  }

  private func start(_ handles: [EasyHandle]) {
    for easy in handles where easy.transfer != nil {
      let code = curl_multi_add_handle(multi, easy.raw)
      guard code != CURLM_OK else { continue }
      easy.transfer?.fail(
        TransportError(kind: .resources, message: String(cString: curl_multi_strerror(code))))
    }
  }

  override func timerFired(at now: Nanoseconds) {
    if activeCount == 0 && (isRetired || lastUse.advanced(saturating: maxIdleTime) <= now) {
      return loop.pools.close(self)
    }
    if idleEnd <= now {
      mayHaveIdleConnections = false
      for connection in connections.all { closeIdle(connection) }
    }
    if sweepTime <= now { sweep() }
    if curlDeadline <= now { runSoon() }
    loop.timers.schedule(self, noLaterThan: nextWake)
  }

  /// Streams may keep a pool open for days, and curl closes idle connections only when a transfer starts.
  private var idleEnd: Nanoseconds {
    mayHaveIdleConnections && activeCount == pausableCount ? lastUse.advanced(saturating: maxIdleTime) : .max
  }

  private var nextWake: Nanoseconds {
    guard activeCount == 0 else { return min(curlDeadline, sweepTime, idleEnd) }
    return isRetired ? 0 : min(curlDeadline, lastUse.advanced(saturating: maxIdleTime))
  }

  private func runCurl(on socket: Int32, mask: Int32) {
    var count: Int32 = 0
    BrokenPipeGuard.keepingHandler { curl_multi_socket_action(multi, socket, mask, &count) }
  }

  private func act(on socket: Int32, mask: Int32) {
    runCurl(on: socket, mask: mask)
    var count: Int32 = 0
    while let message = curl_multi_info_read(multi, &count) {
      guard message.pointee.msg == CURLMSG_DONE else { continue }
      EasyHandle.owner(of: message.pointee.easy_handle)?.transfer?.curlDidFinish(
        with: message.pointee.data.result)
    }
  }

  /// Curl may stop reading when a stream ends, with other streams' answers still in OpenSSL's buffer.
  func readOnIfUnfinished(_ connection: Connection) {
    guard !connection.isIdle, !connection.isClosed, connection.tlsLayers.contains(where: \.hasBufferedInput),
      !unfinishedReads.contains(where: { $0 === connection })
    else { return }
    unfinishedReads.append(connection)
    runSoon()
  }

  /// Something has moved, so curl has reason to run at once if it asks to.
  func noteProgress() {
    let wasHeldBack = fruitlessRunCount > Self.maxFruitlessRuns
    fruitlessRunCount = 0
    if wasHeldBack { runSoon() }
  }

  fileprivate func setCurlTimer(milliseconds: Int) {
    guard multi != nil else { return }
    curlDeadline = .max
    guard milliseconds >= 0 else { return }
    // Some libcurls ask to run at once, without end, while a transfer is paused. They wait longer each time.
    let excess = fruitlessRunCount - Self.maxFruitlessRuns
    let delay = milliseconds == 0 && excess > 0 ? 1 << min(excess, 10) : milliseconds
    guard delay > 0 else { return runSoon() }
    curlDeadline = .now + Nanoseconds(min(delay, Int(Int32.max))) * 1_000_000
    loop.timers.schedule(self, noLaterThan: curlDeadline)
  }

  private func runSoon() {
    curlDeadline = .max
    if !isAwaitingLoop { loop.attend(to: self) }
    isAwaitingLoop = true
  }

  fileprivate func setInterest(_ interest: Int32, in socket: Int32) {
    if route.isUpgrade && connections[socket: socket]?.upgradedTransfer != nil { return }
    guard interest != CURL_POLL_REMOVE else { return poller.unwatch(socket, by: self) }
    let reads = interest & CURL_POLL_IN != 0 ? EPOLLIN.rawValue : 0
    poller.watch(socket, for: reads | (interest & CURL_POLL_OUT != 0 ? EPOLLOUT.rawValue : 0), by: self)
    if !loop.openers.isEmpty { loop.openers[socket]?.checkConnected(socket) }
  }

  /// Curl closes each of the pool's sockets through this.
  static let onCloseSocket: curl_closesocket_callback = { context, socket in
    let connection = pool(context)?.willClose(socket)
    defer { connection?.lease = nil }
    return Glibc.close(socket)
  }

  private func willClose(_ socket: Int32) -> Connection? {
    loop.openers.removeValue(forKey: socket)?.connecting.noteClosing(
      afterBytes: Int(clamping: ep_bytes_received(socket)))
    connections[socket: socket]?.keepUnreadBytes()
    let connection = connections.remove(socket: socket)
    connection?.stopCounting(in: loop.admission)
    poller.willClose(socket)
    return connection
  }

  fileprivate static func pool(_ context: UnsafeMutableRawPointer?) -> ConnectionPool? {
    context.map { Unmanaged<ConnectionPool>.fromOpaque($0).takeUnretainedValue() }
  }
}

private let onSocket: curl_socket_callback = { _, socket, interest, context, _ in
  ConnectionPool.pool(context)?.setInterest(interest, in: socket)
  return 0
}

private let onTimer: curl_multi_timer_callback = { _, milliseconds, context in
  ConnectionPool.pool(context)?.setCurlTimer(milliseconds: milliseconds)
  return 0
}

extension ConnectionPool: LanePool {}

extension Lane {
  var pool: ConnectionPool? {
    get { anyPool.map { unsafeDowncast($0, to: ConnectionPool.self) } }
    set { anyPool = newValue }
  }
}
