import EndpointCore
import Foundation
import FoundationNetworking

/// A controller's call of a subclass's `urlRequest`, which has no arguments for what this carries.
final class SubclassCall: Sendable {
  @TaskLocal static var current: SubclassCall?

  let defaultServer: ServerURL?
  let extraHeaders: [String: String]
  /// The last request that `Endpoint` itself described, and the `URLRequest` that it made of that.
  private let made: Locked<(endpoint: ObjectIdentifier, request: TransportRequest, converted: URLRequest)?> =
    Locked(nil)

  init(defaultServer: ServerURL?, extraHeaders: [String: String]) {
    self.defaultServer = defaultServer
    self.extraHeaders = extraHeaders
  }

  func note(_ request: TransportRequest, of endpoint: AnyObject, convertedTo converted: URLRequest) {
    made.withLock { $0 = (ObjectIdentifier(endpoint), request, converted) }
  }

  /// Most subclasses only parse. If the answer is what `Endpoint` gave, it need not be read back.
  func request(of endpoint: AnyObject, unchangedIn answer: URLRequest) -> TransportRequest? {
    guard let (owner, request, converted) = made.withLock({ $0.take() }), owner == ObjectIdentifier(endpoint),
      request.body?.isStreamed != true, answer.httpBodyStream == nil, answer.url == converted.url,
      answer.httpMethod == converted.httpMethod, answer.timeoutInterval == converted.timeoutInterval,
      answer.allHTTPHeaderFields == converted.allHTTPHeaderFields, answer.httpBody == converted.httpBody
    else { return nil }
    return request
  }
}
