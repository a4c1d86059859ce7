internal import CCurl
import EndpointCore
import Glibc

/// From the name to a connection that is ready for the request.
extension Transfer {
  func openSocket(to address: UnsafeMutablePointer<curl_sockaddr>) -> Int32 {
    let now = Nanoseconds.now
    guard mayStartAgain(), claimNewConnection(), claimSocket(), let easy,
      let socket = connecting.openSocket(to: address, under: settings.policy, at: now)
    else { return CURL_SOCKET_BAD }
    trace?.note("connecting to \(connectionTargetText)")
    easy.pool.poller.didOpen(socket)
    loop.openers[socket] = self
    if choice?.destination.needsLookup == true { connecting.fallBack(at: now + timeForNextAddress(at: now)) }
    if clock.stage == .connecting { reschedule() } else { enter(.connecting) }
    return socket
  }

  private var connectionTargetText: String {
    if let path = settings.unixSocket { return path.printable }
    let address = "\(connecting.triedAddresses.last?.bracketed ?? ""):\(choice?.destination.port ?? 0)"
    return address + (choice?.route.proxy.map { ", the proxy \($0.url)" } ?? "")
  }

  private func claimSocket() -> Bool {
    guard leases.obtain(.sockets(1)) else {
      detour = .noDescriptor
      return false
    }
    if leases.coverSocket(beside: Set(connecting.sockets).count { loop.openers[$0] === self }) { return true }
    connecting.noteShortage()
    return false
  }

  /// Curl has no callback between the TCP and the TLS handshakes, so the socket is asked.
  func checkConnected(_ socket: Int32) {
    guard clock.stage == .connecting,
      request.origin.isSecure || choice?.route.proxy?.origin.isSecure == true
    else { return }
    guard SocketAddress.isConnected(socket) else { return }
    metrics.peerAddress = SocketAddress.peer(of: socket)?.description
    connecting.cancelFallback()
    let now = Nanoseconds.now
    enter(.handshaking, at: now)
    slot?.noteHandshake(at: now)
  }

  /// Gives a handshake its trust. Curl does not say whose it is, but a proxy's comes before the server's.
  func curlWillShakeHands(with context: OpenSSL.Object) -> Bool {
    guard let pool = easy?.pool else { return false }
    // With a quick server, curl may get through the whole handshake before it returns to the loop.
    for socket in connecting.sockets { checkConnected(socket) }
    let isProxys = connecting.tlsLayers.isEmpty && pool.route.proxy?.origin.isSecure == true
    let watcher = TLSWatcher(
      watching: context, readsSocket: connecting.tlsLayers.isEmpty, rounds: loop.rounds,
      records: needsTLSDetails ? loop.pools.tlsRecords : nil)
    guard let watcher else { return false }
    connecting.add(watcher)
    (isProxys ? pool.credentials.proxyTrust : pool.credentials.trust)?.snapshot.store?.install(in: context)
    return true
  }

  /// Curl compares a pin after the handshake, and does not say which it saw.
  private var needsTLSDetails: Bool {
    settings.tls.recordsDetails == true || settings.tls.pins?.isEmpty == false || trace != nil
  }

  private func describe(_ connection: Connection, isReused: Bool, in trace: HopTrace) {
    let peer = connection.peerAddress ?? settings.unixSocket?.printable ?? "the server"
    let port = connection.localPort == 0 ? "" : " from port \(connection.localPort)"
    trace.note("\(isReused ? "reusing the connection" : "connected") to \(peer)\(port)")
    if !isReused { describe(connection.tlsLayers, in: trace) }
  }

  func describe(_ layers: [TLSWatcher], in trace: HopTrace) {
    for details in layers.compactMap(\.details) {
      trace.note("\(details.version), \(details.cipher)")
      for certificate in details.certificates { trace.note("certificate \(certificate)") }
    }
  }

  private func recordTLS(of connection: Connection) {
    guard request.origin.isSecure else { return }
    metrics.tls = connection.tlsLayers.last?.details
    loop.pools.tlsRecords.expiryWarning(for: metrics.tls?.certificates.first, of: .server(request.origin))
      .map(warn)
  }

  /// The connection is ready, and the request is about to go. Returns whether it may.
  func curlWillSend(to peer: UnsafePointer<CChar>?, localPort: Int32) -> Bool {
    guard mayStartAgain() else { return false }
    guard let easy, let slot else { return false }
    easy.history.startCount += 1
    let peerAddress = settings.unixSocket == nil ? peer.map { String(cString: $0) } : nil
    let isReused = connecting.sockets.isEmpty
    let connection =
      isReused
      ? findConnection(in: easy.pool, localPort: localPort, peerAddress: peerAddress)
      : recordConnection(in: easy.pool, localPort: localPort, peerAddress: peerAddress)
    if connection == nil && !isReused {
      failure = TransportError(
        kind: .resources, message: "libcurl gave a connection that the engine did not open")
    }
    guard let connection,
      !isReused || (loop.admission.mayTake(connection, for: slot) && !isStale(connection, in: easy.pool))
    else {
      detour = .staleConnection
      easy.closeConnectionOnRemoval()
      return false
    }
    do { try easy.setReadsToEndOfStream(connection.isHTTP2 == true) } catch {
      failure = error
      return false
    }
    take(connection)
    leases.takeSocket()
    // A host with a long queue never leaves a connection idle, and would keep its descriptors from everyone else.
    if isReused && connection.isHTTP2 == false && DescriptorBudget.shared.isStarving {
      easy.closeConnectionOnRemoval()
    }
    if connection.isHTTP2 != false { connection.noteRequest(at: .now) }
    if let trace { describe(connection, isReused: isReused, in: trace) }
    let needsFrames =
      connection.isHTTP2 != false && (CurlLibrary.version.tracesFrames || !request.method.isIdempotent)
    if (trace != nil || needsFrames) && !isUpgrade {
      easy.startTracing()
    }
    if settings.tls.recordsDetails == true { recordTLS(of: connection) }
    metrics.isConnectionReused = isReused
    metrics.peerAddress = peerAddress
    if isReused {
      loop.statistics.connectionsReused += 1
      originRow?.figures.connectionsReused += 1
    } else {
      loop.statistics.connectionsMade += 1
      originRow?.figures.connectionsMade += 1
    }
    connecting.cancelFallback()
    history.noteSending()
    if sending.body != nil && connection.isHTTP2 == true && CurlLibrary.version.mishandlesEarlyAnswers {
      // Curl reads between the headers and the body. A small body that is out before any answer is safe.
      connection.tlsLayers.first?.postponeReading()
    }
    sending.noteHeadersSent()
    enter(sending.isProduced ? .sending : .waiting)
    return true
  }

  private func findConnection(in pool: ConnectionPool, localPort: Int32, peerAddress: String?) -> Connection?
  {
    pool.connections.reused(
      localPort: settings.unixSocket == nil ? localPort : 0, peerAddress: peerAddress, for: request.origin
    ) { pool.isFree($0) || (pool.route.multiplexes && slot?.isSolo != true && $0.isHTTP2 != false) }
  }

  /// Of the sockets that raced, the one with this port has won.
  private func recordConnection(in pool: ConnectionPool, localPort: Int32, peerAddress: String?)
    -> Connection?
  {
    defer { forgetSockets() }
    pool.credentials.noteHandshake()
    let isTCP = settings.unixSocket == nil
    let winner = connecting.sockets.last {
      loop.openers[$0] === self && (!isTCP || SocketAddress.localPort(of: $0) == localPort)
    }
    guard let winner, let choice else { return nil }
    let connection = Connection(
      socket: winner, openTime: connecting.lastOpenTime, localPort: isTCP ? localPort : 0,
      peerAddress: peerAddress,
      origin: request.origin, choice: choice,
      tlsLayers: connecting.tlsLayers)
    connection.lease = leases.takeSocket()
    pool.connections.insert(connection)
    let route = pool.route
    connection.isHTTP2 =
      route.tls == nil ? route.isCleartextHTTP2 : connecting.tlsLayers.last?.didAgreeOnHTTP2
    if connection.isHTTP2 == true { connection.homeLane = slot?.lane }
    connection.homeLane?.openConnectionCount += 1
    slot?.group.noteConnection(isHTTP2: connection.isHTTP2 == true)
    return connection
  }

  /// Curl may reuse an idle connection that has input waiting, which on HTTP/1 it would take for the response.
  /// On HTTP/2 input is normal, and only a request that cannot be repeated must avoid a closed connection.
  private func isStale(_ connection: Connection, in pool: ConnectionPool) -> Bool {
    guard connection.isHTTP2 == true else { return pool.isFree(connection) && connection.hasUnreadInput }
    if connection.isDraining { return pool.isFree(connection) }
    return !request.method.isIdempotent && pool.isFree(connection) && connection.isClosedByPeer
  }

  func forgetSockets() {
    for socket in connecting.takeSockets() where loop.openers[socket] === self { loop.openers[socket] = nil }
  }
}
