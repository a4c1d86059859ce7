/// The end of an upgraded connection, which any number of tasks can wait for.
package struct ChannelClosing: Sendable {
  private let latch: Latch = Latch()
  private let failure: Locked<TransportError?> = Locked(nil)

  package init() {}

  package func finish(_ failure: TransportError?) {
    self.failure.withLock { $0 = failure }
    latch.open()
  }

  /// Throws unless the end was orderly, and if the task is cancelled first.
  package func wait() async throws(TransportError) {
    do { try await latch.wait() } catch { throw .cancelled }
    if let failure = failure.withLock({ $0 }) { throw failure }
  }
}
