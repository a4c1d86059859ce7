import Endpoint
import ServerSupport
import TestSupport

extension EndpointController {
  func visit(at url: URL? = nil, _ options: TransferOptions = TransferOptions()) async throws -> Visit {
    try await load(CodableEndpoint<Visit>(serverUrl: url, pathPrefix: "whoami", options: options))
  }
}
