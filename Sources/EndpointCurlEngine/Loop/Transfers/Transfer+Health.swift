import EndpointCore

/// What a transfer that ends badly means for the others on its connection.
extension Transfer {
  /// Leads new requests away from a shared connection. The last to leave it with no answer closes it.
  ///
  /// If no other could be opened, a quiet connection is better than none.
  func suspectConnection() {
    guard let connection, connection.transferCount > 1, let slot,
      loop.admission.canReplaceConnection(of: slot.host)
    else { return }
    connection.setSuspect(true, in: loop.admission)
  }

  /// Stopping a stream that may have frames in flight must not add up to the end of a shared connection.
  func drainConnectionIfAtRisk(at now: Nanoseconds) {
    guard CurlLibrary.nghttp2Version.punishesLateFrames, let connection,
      connection.isHTTP2 == true,
      now - clock.lastActivity < .second
    else { return }
    connection.isDraining = true
    // With no room for another, it serves on until it is next idle.
    if loop.admission.hasSpareConnections { connection.setSuspect(true, in: loop.admission) }
  }
}
