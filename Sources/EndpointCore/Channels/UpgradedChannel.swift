/// A connection after its 101, as a transport hands it over. Nothing is read until a handler is attached.
///
/// One that is released without a handler is closed, as when a decorator drops the response.
package final class UpgradedChannel: Sendable {
  package typealias Action = @Sendable () -> Void

  /// The headers that the server got, which decorators may have added to.
  package let sentHeaders: HeaderFields
  /// Whether both ends are in this process, so that frames need no mask.
  package let isInMemory: Bool
  /// Has the handler asked again what it wants. It may be called from any thread.
  package let wake: Action
  private let start: @Sendable (any ChannelHandler) -> Void
  private let cancelUnattached: Locked<Action?>

  package init(
    sentHeaders: HeaderFields, isInMemory: Bool = false,
    attach: @escaping @Sendable (any ChannelHandler) -> Void,
    wake: @escaping Action, cancel: @escaping Action
  ) {
    self.sentHeaders = sentHeaders
    self.isInMemory = isInMemory
    self.wake = wake
    start = attach
    cancelUnattached = Locked(cancel)
  }

  deinit { discard() }

  package func attach(_ handler: any ChannelHandler) throws(TransportError) {
    guard cancelUnattached.withLock({ $0.take() }) != nil else {
      throw TransportError(
        kind: .invalidResponse, message: "a decorator returned a 101 whose connection was already used")
    }
    start(handler)
  }

  /// Closes the connection, unless it has a handler.
  func discard() { cancelUnattached.withLock { $0.take() }?() }
}
