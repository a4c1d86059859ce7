/// The end of an upgraded connection, which any number of tasks can wait for.
struct ChannelClosing: Sendable {
  private let signal: ShutdownSignal = ShutdownSignal()
  private let failure: Locked<TransportError?> = Locked(nil)

  func finish(_ failure: TransportError?) {
    self.failure.withLock { $0 = failure }
    signal.fire()
  }

  /// Throws unless the end was orderly, and if the task is cancelled first.
  func wait() async throws(TransportError) {
    do { try await signal.wait() } catch { throw .cancelled }
    if let failure = failure.withLock({ $0 }) { throw failure }
  }
}
