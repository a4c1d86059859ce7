internal import CCurl
import EndpointCore
import Glibc

/// From the name to a connection that is ready for the request.
extension Transfer {
  /// Makes the socket for curl, which would let children inherit it, after judging the address.
  func openSocket(to address: UnsafeMutablePointer<curl_sockaddr>) -> Int32 {
    guard mayStartAgain(), let easy = hop.easy else { return CURL_SOCKET_BAD }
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
    hop.sockets.append(socket)
    hop.tlsLayers = []
    loop.connecting[socket] = self
    if hop.choice?.destination.needsLookup == true {
      let now = Nanoseconds.now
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
    var storage = sockaddr_storage()
    var size = socklen_t(MemoryLayout<sockaddr_storage>.size)
    withUnsafeMutablePointer(to: &storage) { storage in
      let address = UnsafeMutableRawPointer(storage).assumingMemoryBound(to: sockaddr.self)
      guard getpeername(socket, address, &size) == 0 else { return }
      metrics.peerAddress = IPAddress(address)?.description
      hop.fallbackTime = .max
      enter(.handshaking)
    }
  }

  /// Gives a handshake its trust. Curl does not say whose it is, but a proxy's comes before the server's.
  func curlWillShakeHands(with context: OpenSSL.Object) -> Bool {
    guard let pool = hop.easy?.pool else { return false }
    let isProxys = hop.tlsLayers.isEmpty && pool.route.proxy?.origin.isSecure == true
    let watcher = TLSWatcher(watching: context, readsSocket: hop.tlsLayers.isEmpty, rounds: loop.rounds)
    guard let watcher else { return false }
    hop.tlsLayers.append(watcher)
    (isProxys ? pool.credentials.proxyTrust : pool.credentials.trust)?.material.store?.install(in: context)
    return true
  }

  /// The connection is ready, and the request is about to go. Returns whether it may.
  func curlWillSend(to peer: UnsafePointer<CChar>?, localPort: Int32) -> Bool {
    guard mayStartAgain() else { return false }
    hop.easy?.history.startCount += 1
    metrics.isConnectionReused = hop.sockets.isEmpty
    if metrics.isConnectionReused {
      loop.statistics.connectionsReused += 1
    } else {
      loop.statistics.connectionsMade += 1
      hop.easy?.pool.credentials.noteHandshake()
      forgetSockets()
    }
    metrics.peerAddress = settings.unixSocket == nil ? peer.map { String(cString: $0) } : nil
    (hop.localPort, hop.fallbackTime, hop.hasLeft) = (localPort, .max, true)
    if metrics.isConnectionReused && !request.method.isIdempotent && sealIfClosedByPeer() {
      hop.hasLeft = false
    }
    if case .produced = body {
      enter(.sending)
    } else {
      hop.bytesSent = body?.length ?? 0
      enter(.waiting)
    }
    return true
  }

  /// Curl 8.23 reuses a connection unchecked within a second of its last use. If the server has closed it,
  /// this makes sure that nothing goes out on it, so that curl may safely try a new one.
  private func sealIfClosedByPeer() -> Bool {
    guard CurlLibrary.version.skipsAliveCheck, let easy = hop.easy else { return false }
    let peerHungUp: Int16 = 0x2000  // POLLRDHUP
    var entry = pollfd(fd: ep_get_socket(easy.raw), events: peerHungUp, revents: 0)
    return poll(&entry, 1, 0) == 1 && entry.revents & peerHungUp != 0
      && shutdown(entry.fd, Int32(SHUT_WR)) == 0
  }

  func forgetSockets() {
    guard !hop.sockets.isEmpty else { return }
    for socket in hop.sockets where loop.connecting[socket] === self { loop.connecting[socket] = nil }
    hop.sockets = []
  }

  /// Curl quietly sends a request again when a reused connection dies without an answer. A POST must not be.
  func mayStartAgain() -> Bool {
    // After a 417 it would do so although there is an answer, with the same header, up to 30 times.
    if hop.head.isComplete { return false }
    guard hop.hasLeft, !request.method.isIdempotent else { return true }
    if hop.failure == nil { hop.failure = classify(.connectionLost) }
    return false
  }
}
