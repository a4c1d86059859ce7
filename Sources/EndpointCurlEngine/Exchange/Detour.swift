/// Why curl was stopped with no outcome. The transfer then goes on with another handle.
enum Detour {
  /// The connection that curl chose is unfit, and has been closed.
  case staleConnection
  /// Curl wants a new connection, and the transfer must wait for one.
  case noConnection
  /// Curl wants a socket, and the budget has none to spare.
  case noDescriptor
  /// The request went out to no effect, and is to be sent again.
  case lostConnection
}
