internal import CCurl
import EndpointCore
import Glibc

/// From the name to a connection that is ready for the request.
extension Transfer {
  /// Makes the socket for curl, which would let children inherit it, after judging the address.
  func openSocket(to address: UnsafeMutablePointer<curl_sockaddr>) -> Int32 {
    guard mayStartAgain(), claimNewConnection(), let easy = hop.easy else { return CURL_SOCKET_BAD }
    let offset = MemoryLayout<curl_sockaddr>.offset(of: \.addr) ?? 0
    let peer = IPAddress((UnsafeRawPointer(address) + offset).assumingMemoryBound(to: sockaddr.self))
    if let peer {
      guard settings.policy.allows(peer) else {
        hop.blockedAddress = peer
        return CURL_SOCKET_BAD
      }
      hop.triedAddresses.append(peer)
    }
    let socket = Glibc.socket(
      address.pointee.family, address.pointee.socktype | Int32(SOCK_CLOEXEC.rawValue),
      address.pointee.protocol)
    guard socket >= 0 else {
      if [EMFILE, ENFILE, ENOBUFS, ENOMEM].contains(errno) { hop.isShortOfDescriptors = true }
      return CURL_SOCKET_BAD
    }
    easy.pool.poller.didOpen(socket)
    let now = Nanoseconds.now
    hop.sockets.append(socket)
    hop.lastOpenTime = now
    hop.tlsLayers = []
    loop.connecting[socket] = self
    if hop.choice?.destination.needsLookup == true {
      hop.fallbackTime = now + timeForNextAddress(at: now)
    }
    if clock.stage == .connecting { reschedule() } else { enter(.connecting) }
    return socket
  }

  /// Curl has no callback between the TCP and the TLS handshakes, so the socket is asked.
  func checkConnected(_ socket: Int32) {
    guard clock.stage == .connecting,
      request.url.origin.isSecure || hop.choice?.route.proxy?.origin.isSecure == true
    else { return }
    guard SocketAddress.isConnected(socket) else { return }
    metrics.peerAddress = SocketAddress.peer(of: socket)?.description
    hop.fallbackTime = .max
    let now = Nanoseconds.now
    enter(.handshaking, at: now)
    seat?.noteHandshake(at: now)
  }

  /// Gives a handshake its trust. Curl does not say whose it is, but a proxy's comes before the server's.
  func curlWillShakeHands(with context: OpenSSL.Object) -> Bool {
    guard let pool = hop.easy?.pool else { return false }
    // With a quick server, curl may get through the whole handshake before it returns to the loop.
    for socket in hop.sockets { checkConnected(socket) }
    let isProxys = hop.tlsLayers.isEmpty && pool.route.proxy?.origin.isSecure == true
    let watcher = TLSWatcher(watching: context, readsSocket: hop.tlsLayers.isEmpty, rounds: loop.rounds)
    guard let watcher else { return false }
    hop.tlsLayers.append(watcher)
    (isProxys ? pool.credentials.proxyTrust : pool.credentials.trust)?.snapshot.store?.install(in: context)
    return true
  }

  /// The connection is ready, and the request is about to go. Returns whether it may.
  func curlWillSend(to peer: UnsafePointer<CChar>?, localPort: Int32) -> Bool {
    guard mayStartAgain() else { return false }
    guard let easy = hop.easy, let seat else { return false }
    easy.history.startCount += 1
    let peerAddress = settings.unixSocket == nil ? peer.map { String(cString: $0) } : nil
    let isReused = hop.sockets.isEmpty
    let connection =
      isReused
      ? findConnection(in: easy.pool, localPort: localPort, peerAddress: peerAddress)
      : recordConnection(in: easy.pool, localPort: localPort, peerAddress: peerAddress)
    if connection == nil && !isReused {
      hop.failure = TransportError(
        kind: .resources, message: "libcurl gave a connection that the engine did not open")
    }
    guard let connection,
      !isReused || (loop.admission.mayTake(connection, for: seat) && !isStale(connection, in: easy.pool))
    else {
      hop.detour = .staleConnection
      easy.closeConnectionOnRemoval()
      return false
    }
    take(connection)
    if connection.isHTTP2 != false { connection.noteRequest(at: .now) }
    if connection.isHTTP2 != false && (CurlLibrary.version.tracesFrames || !request.method.isIdempotent) {
      easy.startTracing()
    }
    metrics.isConnectionReused = isReused
    metrics.peerAddress = peerAddress
    if isReused { loop.statistics.connectionsReused += 1 } else { loop.statistics.connectionsMade += 1 }
    hop.fallbackTime = .max
    hop.hasLeft = true
    if body != nil && connection.isHTTP2 == true && CurlLibrary.version.mishandlesEarlyAnswers {
      // Curl reads between the headers and the body. A small body that is out before any answer is safe.
      connection.tlsLayers.first?.postponeReading()
    }
    if case .produced = body {
      enter(.sending)
    } else {
      hop.bytesSent = body?.length ?? 0
      enter(.waiting)
    }
    return true
  }

  private func findConnection(in pool: ConnectionPool, localPort: Int32, peerAddress: String?) -> Connection?
  {
    pool.connections.reused(
      localPort: settings.unixSocket == nil ? localPort : 0, peerAddress: peerAddress, for: request.url.origin
    ) { pool.isFree($0) || (pool.route.multiplexes && seat?.isSolo != true && $0.isHTTP2 != false) }
  }

  /// Of the sockets that raced, the one with this port has won.
  private func recordConnection(in pool: ConnectionPool, localPort: Int32, peerAddress: String?)
    -> Connection?
  {
    defer { forgetSockets() }
    pool.credentials.noteHandshake()
    let isTCP = settings.unixSocket == nil
    let winner = hop.sockets.last {
      loop.connecting[$0] === self && (!isTCP || SocketAddress.localPort(of: $0) == localPort)
    }
    guard let winner else { return nil }
    let connection = Connection(
      socket: winner, openTime: hop.lastOpenTime, localPort: isTCP ? localPort : 0, peerAddress: peerAddress,
      origin: request.url.origin,
      tlsLayers: hop.tlsLayers)
    pool.connections.insert(connection)
    let route = pool.route
    connection.isHTTP2 = route.tls == nil ? route.isCleartextHTTP2 : hop.tlsLayers.last?.didAgreeOnHTTP2
    if connection.isHTTP2 == true { connection.homeLane = seat?.lane }
    connection.homeLane?.openConnectionCount += 1
    seat?.group.noteConnection(isHTTP2: connection.isHTTP2 == true)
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
    guard !hop.sockets.isEmpty else { return }
    for socket in hop.sockets where loop.connecting[socket] === self { loop.connecting[socket] = nil }
    hop.sockets = []
  }
}
