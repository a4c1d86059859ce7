import Foundation

extension Pipeline {
  /// Opens a stream. `fail` turns a later failure into the front's error.
  package func stream(
    _ template: TransportRequest, reporting: EventScope,
    decoder: any JSONBodyDecoder = JSONCoding.plainDecoder,
    renew: @escaping @Sendable (inout TransportRequest) throws -> Void = { _ in },
    fail: @escaping @Sendable (any Error) -> any Error = { $0 }
  ) async throws -> ResponseStream {
    var request = template
    request.delivery = .stream
    let response = try await load(&request, reporting: reporting) { response, request in
      try checkAttachment(of: response, to: request)
      return response
    }
    do {
      return try ResponseStream(
        response,
        source: StreamSource(
          pipeline: self, request: request, reporting: reporting, fail: fail, renew: renew, decoder: decoder)
      )
    } catch {
      throw error.located(at: request)
    }
  }
}
