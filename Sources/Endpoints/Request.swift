import EndpointCore

/// A request under way. Releasing it does not cancel it.
public final class Request: Sendable {
  private let onCancel: Handoff<() -> Void>

  /// Wraps the means to cancel a request. It may be called on any thread.
  public init(cancel: @escaping () -> Void) { onCancel = Handoff(cancel) }

  /// Ends the request. Its completion still runs, once.
  public func cancel() { onCancel.value() }
}
