/// Tells decorators that their transport is shutting down, so that they stop waiting.
public final class ShutdownSignal: Sendable {
  let latch: Latch = Latch()

  /// A signal that has not fired.
  public init() {}

  /// Whether shutdown has begun.
  public var hasFired: Bool { latch.isOpen }

  /// Announces the shutdown. Only the transport that owns the signal should call it.
  public func fire() { latch.open() }

  /// Returns when shutdown begins. Throws if the task is cancelled first.
  public func wait() async throws { try await latch.wait() }
}
