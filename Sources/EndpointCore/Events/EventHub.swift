import Foundation
import Synchronization

/// Delivers events as notifications and to any number of streams.
package final class EventHub: Sendable {
  private struct State {
    weak var sender: (any AnyObject & Sendable)?
    var subscribers: [UInt64: AsyncStream<EndpointEvent>.Continuation] = [:]
    var nextSubscriber: UInt64 = 0
    /// Events that came before anyone listened, so that a listener started in a new task misses none.
    var backlog: [EndpointEvent] = []
    var failingOrigins: Set<Origin> = []
  }

  private static let bufferSize: Int = 256
  private static let maxFailingOrigins: Int = 4096
  private let state: Locked<State> = Locked(State())
  /// Spares a healthy load the lock and the hashing.
  private let hasFailingOrigins: Atomic<Bool> = Atomic(false)

  deinit {
    for subscriber in state.withLock({ $0.subscribers.values }) { subscriber.finish() }
  }

  package func setSender(_ sender: any AnyObject & Sendable) { state.withLock { $0.sender = sender } }

  package func subscribe() -> AsyncStream<EndpointEvent> {
    let (stream, subscriber) = AsyncStream.makeStream(
      of: EndpointEvent.self, bufferingPolicy: .bufferingNewest(Self.bufferSize))
    let id = state.withLock { state in
      for event in state.backlog { subscriber.yield(event) }
      state.backlog = []
      state.nextSubscriber += 1
      state.subscribers[state.nextSubscriber] = subscriber
      return state.nextSubscriber
    }
    subscriber.onTermination = { [weak self] _ in
      _ = self?.state.withLock { $0.subscribers.removeValue(forKey: id) }
    }
    return stream
  }

  var awaitsRecovery: Bool { hasFailingOrigins.load(ordering: .relaxed) }

  @inline(never) func noteAnswer(_ response: TransportResponse, to request: TransportRequest) async {
    guard !response.isFromCacheAlone else { return }
    let recovered = state.withLock { state in
      defer { hasFailingOrigins.store(!state.failingOrigins.isEmpty, ordering: .relaxed) }
      return [response.redirectedURL, request.url].filter {
        $0.flatMap { state.failingOrigins.remove($0.origin) } != nil
      }
    }
    guard !recovered.isEmpty else { return }
    let hop = response.redirectedURL?.redacted(by: request.redactionRule)
    await post(EndpointEvent(kind: .recovered, url: request.redactedURL, redirectedURL: hop, error: nil))
  }

  /// Streams get `kept` instead, as they may hold it for good. `failingOrigin` is remembered until it answers again.
  func post(_ event: EndpointEvent, kept: EndpointEvent? = nil, failingOrigin: Origin? = nil) async {
    let (sender, subscribers) = state.withLock { state in
      if let failingOrigin {
        if state.failingOrigins.count >= Self.maxFailingOrigins { _ = state.failingOrigins.popFirst() }
        state.failingOrigins.insert(failingOrigin)
        hasFailingOrigins.store(true, ordering: .relaxed)
      }
      if state.subscribers.isEmpty {
        if state.backlog.count >= Self.bufferSize { state.backlog.removeFirst() }
        state.backlog.append(kept ?? event)
      }
      return (state.sender, Array(state.subscribers.values))
    }
    for subscriber in subscribers { subscriber.yield(kept ?? event) }
    var userInfo: [AnyHashable: Any] = ["url": event.url, "event": event]
    userInfo["error"] = event.error
    await UserCode.run {
      NotificationCenter.default.post(name: event.kind.notificationName, object: sender, userInfo: userInfo)
    }
  }
}

/// Which outcomes of a load post an event.
package struct EventScope: OptionSet, Sendable {
  package let rawValue: UInt8

  package init(rawValue: UInt8) { self.rawValue = rawValue }

  /// Unreachable and not responding.
  package static var failures: EventScope { EventScope(rawValue: 1) }
  /// A 401, or a recovery.
  package static var responses: EventScope { EventScope(rawValue: 2) }
  package static var all: EventScope { EventScope(rawValue: 3) }
}
