import Synchronization

/// Makes the front's errors for an upgraded connection. One failure reaches every sender, and posts one event.
package final class ChannelFailures: Sendable {
  /// Nil at the server's end of a scripted connection.
  private let source: StreamSource?
  private let hasPosted: Atomic<Bool> = Atomic(false)

  package init(_ source: StreamSource?) { self.source = source }

  package func report(_ failure: TransportError) async -> any Error {
    guard let source else { return failure }
    guard EndpointEvent.Kind(status: nil, failure: failure.kind) != nil,
      !hasPosted.exchange(true, ordering: .relaxed)
    else { return source.fail(failure.located(at: source.request)) }
    return await source.report(failure)
  }
}
