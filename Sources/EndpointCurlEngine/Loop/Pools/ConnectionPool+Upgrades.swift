internal import CLinux
import Glibc

/// The sockets of connections that curl has only made.
extension ConnectionPool {
  func watch(_ connection: Connection, reads: Bool, writes: Bool) {
    poller.watch(
      connection.socket, for: (reads ? EPOLLIN.rawValue : 0) | (writes ? EPOLLOUT.rawValue : 0), by: self)
  }

  /// Ends a connection that curl kept when its handle was removed. Curl frees it with the pool, or as a dead one
  /// in the next sweep.
  func discard(_ connection: Connection) {
    guard !connection.isClosed else { return }
    _ = shutdown(connection.socket, Int32(SHUT_RDWR))
    watch(connection, reads: false, writes: false)
    connection.hasResistedClosing = true
    if activeCount == 0 { retire() } else { sweepSoon() }
  }
}
