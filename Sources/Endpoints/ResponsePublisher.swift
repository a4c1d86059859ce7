import EndpointCore
import Synchronization

extension Communicator {
  /// A publisher that sends the endpoint for each `sink`. New code is better served by `await`.
  public func publisher<Target: Endpoint>(for endpoint: Target) -> ResponsePublisher<
    CommunicatorResponse<Target.ResponseType>
  > {
    ResponsePublisher { self.performRequest(to: endpoint, completionHandler: $0) }
  }
}

/// One value or one error, in the shape of a Combine publisher. Linux has no Combine, and this has no operators.
public struct ResponsePublisher<Output> {
  /// How the publisher ended.
  public enum Completion: Sendable {
    /// The value was delivered.
    case finished
    /// The request failed.
    case failure(CommunicatorError)
  }

  fileprivate let start: (@escaping (Result<Output, CommunicatorError>) -> Void) -> Request

  /// Sends the request. Unlike Combine's, the result may be discarded. After `cancel()`, neither closure runs.
  @discardableResult
  public func sink(
    receiveCompletion: @escaping (Completion) -> Void, receiveValue: @escaping (Output) -> Void
  ) -> Request {
    let subscription = Subscription()
    let request = start { result in
      guard !subscription.isCancelled.load(ordering: .acquiring) else { return }
      switch result {
      case .success(let value):
        receiveValue(value)
        receiveCompletion(.finished)
      case .failure(let error):
        receiveCompletion(.failure(error))
      }
    }
    return Request {
      subscription.isCancelled.store(true, ordering: .releasing)
      request.cancel()
    }
  }
}

private final class Subscription: Sendable {
  let isCancelled: Atomic<Bool> = Atomic(false)
}
