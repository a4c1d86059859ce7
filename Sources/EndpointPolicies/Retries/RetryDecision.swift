import EndpointCore

/// What a retry hook says about a response that the call would refuse.
///
/// ```swift
/// let transport = CurlTransport().retrying(RetryPolicy(maxAttempts: 5)) { request, response in
///   let text = String(decoding: response.body, as: UTF8.self)
///   if text.contains("insufficient_quota") { return .stop }
///   return response.statusCode == 529 || text.contains("Loading model") ? .retry : .byPolicy
/// }
/// ```
public struct RetryDecision: Hashable, Sendable, CustomStringConvertible {
  /// Gets the request and the response to it. It runs in the caller's task, and must not block.
  public typealias Hook = @Sendable (TransportRequest, TransportResponse) throws -> RetryDecision

  /// The decision's name.
  public let description: String

  /// Send it again, whatever its status and its method.
  ///
  /// The policy's attempts, waits and budget still hold, and so does an `isSafeToRepeat` of false. A POST that was
  /// answered with a redirect has been acted on, and is not sent again.
  public static var retry: RetryDecision { RetryDecision(description: "retry") }
  /// Return this response.
  public static var stop: RetryDecision { RetryDecision(description: "stop") }
  /// Do as without a hook.
  public static var byPolicy: RetryDecision { RetryDecision(description: "byPolicy") }
}
