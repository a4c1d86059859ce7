import Endpoints
import TestSupport

struct Shipment: Codable, Equatable, Sendable {
  var id: Int
}

/// An endpoint whose every part a test can set.
struct Call<ResponseType>: Endpoint {
  var baseURL: URL
  var path = ""
  var method = HTTPMethod.get
  var queryItems: [URLQueryItem] = []
  var headers: [String: String] = [:]
  var options = TransferOptions()
  var uploadBody: RequestBody?
}

/// The `TransportError` inside the `networkError` that `operation` must throw.
nonisolated(nonsending) func networkFailure(_ operation: () async throws -> some Any) async throws
  -> TransportError
{
  let error = try await failure(as: CommunicatorError.self, operation)
  guard case .networkError(let cause as TransportError) = error else {
    throw TestFailure("not a network error: \(error)")
  }
  return cause
}
