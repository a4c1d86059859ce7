import EndpointCore

/// A pool's connections. Curl tells which one a request gets only by its addresses.
final class ConnectionTable {
  @exclusivity(unchecked) private var bySocket: [Int32: Connection] = [:]
  /// Oldest first, as in curl's own list. The kernel may give one port to connections with different peers.
  @exclusivity(unchecked) private var byLocalPort: [Int32: [Connection]] = [:]

  subscript(socket socket: Int32) -> Connection? { bySocket[socket] }

  var all: some Collection<Connection> { bySocket.values }

  func insert(_ connection: Connection) {
    _ = remove(socket: connection.socket)
    bySocket[connection.socket] = connection
    byLocalPort[connection.localPort, default: []].append(connection)
    byLocalPort[connection.localPort]?.sort { $0.openTime < $1.openTime }
  }

  func remove(socket: Int32) -> Connection? {
    guard let connection = bySocket.removeValue(forKey: socket) else { return nil }
    connection.isClosed = true
    connection.spinGuard.take()?.stop()
    connection.homeLane?.openConnectionCount -= 1
    byLocalPort[connection.localPort]?.removeAll { $0 === connection }
    if byLocalPort[connection.localPort]?.isEmpty == true { byLocalPort[connection.localPort] = nil }
    return connection
  }

  /// The connection that curl has chosen to reuse. `hasRoom` tells whether curl could have chosen one.
  func reused(localPort: Int32, peerAddress: String?, for origin: Origin, hasRoom: (Connection) -> Bool)
    -> Connection?
  {
    guard let candidates = byLocalPort[localPort] else { return nil }
    if candidates.count == 1 { return candidates[0] }
    // Unix sockets have no address at all. Of those that will do, curl takes the oldest.
    let atPeer = candidates.filter { $0.peerAddress == peerAddress }
    return atPeer.first { $0.origin == origin && hasRoom($0) } ?? atPeer.first
  }
}
