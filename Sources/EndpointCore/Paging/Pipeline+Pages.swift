import Foundation

extension Pipeline {
  /// Loads one page for a `PageSequence`.
  package nonisolated(nonsending) func page<Payload>(
    _ template: TransportRequest, reporting: EventScope, parse: (Data) throws -> Payload
  ) async throws -> (Payload, TransportResponse) {
    var request = template
    let page = try await load(&request, reporting: reporting) {
      response, request -> Result<(Payload, TransportResponse), EmptyPage> in
      let isLast = response.nextLink(of: request.url) == nil
      guard response.statusCode != 202 || !isLast else {
        throw TransportError(
          kind: .invalidResponse, message: "the server answered 202, so the page is not ready yet"
        ).located(at: request)
      }
      guard !response.body.isEmpty || !isLast else { return .failure(EmptyPage(response: response)) }
      do {
        return .success((try parsing(response, to: request) { try parse(response.body) }, response))
      } catch
        where isLast && response.body.count < 16 && String(bytes: response.body).trimmingPasteMarks == "null"
      {
        // Go writes an empty list so.
        return .failure(EmptyPage(response: response))
      }
    }
    return try page.get()
  }
}
