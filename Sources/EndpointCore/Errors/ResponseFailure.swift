import Foundation

/// Any ``ResponseError``, whatever its type argument.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://billing.internal/v1")
/// do {
///   try await api.delete("plans/basic")
/// } catch let failure as any ResponseFailure where failure.statusCode == 404 {
///   print("It was gone already.")
/// }
/// ```
public protocol ResponseFailure: Error {
  /// The response's status.
  var statusCode: Int { get }
  /// The response's headers.
  var headers: HeaderFields { get }
  /// The response's body. Of an error status, the first 1 MiB is kept.
  var body: Data { get }
  /// The server's own explanation of an error status, if it gives one. It is safe to log.
  var serverReason: String? { get }
}

extension ResponseFailure {
  /// Nil, for an error of your own that has none.
  public var serverReason: String? { nil }
}
