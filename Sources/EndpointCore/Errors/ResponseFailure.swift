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
}
