/// A load that was started with a callback. Releasing the handle does not cancel it.
public struct LoadHandle: Sendable {
  let task: Task<Void, Never>?

  /// Ends the load. Its completion still runs, once, with `cancelled` unless it had already finished.
  public func cancel() { task?.cancel() }
}
