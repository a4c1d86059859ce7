/// The protocol that is spoken on an upgraded connection. A `ChannelPump` calls it, always on one serial queue.
package protocol ChannelHandler: AnyObject, Sendable {
  /// While this is false nothing is read, so the peer has to wait. The handler wakes the channel to go on.
  var wantsInput: Bool { get }
  func take(_ bytes: UnsafeRawBufferPointer, at now: Nanoseconds)
  /// The peer has ended its direction, or with a failure, the connection broke.
  func takeEndOfInput(_ failure: TransportError?)
  /// Acts on timers, and on what other threads have asked for.
  func advance(at now: Nanoseconds)
  /// Adds bytes to an empty buffer. All earlier ones have been written.
  func refill(_ output: inout [UInt8])
  /// The peer has made room for bytes that had to wait, so it is alive.
  func noteWriting(at now: Nanoseconds)
  /// Nothing more can be written. What the peer sent before may still be read.
  func outputDidFail(_ failure: TransportError)
  var isClosing: Bool { get }
  /// `isFlushed` says that the socket has taken all output. While closing, `hasBacklog` says that it still holds some.
  func demand(isFlushed: Bool, hasBacklog: Bool, at now: Nanoseconds) -> ChannelDemand
  /// The transport is shutting down, and will close the connection when its grace period ends.
  func beginShutdown()
  /// The last call. It has a failure unless the handler asked to close without one.
  func didClose(_ failure: TransportError?)
}

/// What a handler wants next.
package enum ChannelDemand {
  case wait(until: Nanoseconds)
  /// Tells the peer that nothing more will come. The handler is then asked again.
  case endOutput
  case close(TransportError?)
}

/// The times that bound the end of an upgraded connection.
package enum ChannelTimes {
  /// Closing a socket with unread input resets it, which may destroy our last bytes. So the peer may close first.
  package static let linger: Nanoseconds = .second
  /// No event says that a socket's backlog is gone.
  static let backlogCheck: Nanoseconds = .second / 10
  /// How long closing waits for a peer that neither reads nor answers.
  static let closeTimeout: Duration = .seconds(5)
}
