import EndpointCore
import Foundation

/// The arguments of a verb.
struct Call {
  let method: RequestMethod
  let path: RequestPath
  var json: (any Encodable)?
  var body: RequestBody?
  let query: [String: any QueryValue]
  let headers: [String: String]
  var statusCodes: StatusCodeSet = .successful
  let options: TransferOptions

  /// With no `types`, any is accepted and none is asked for.
  func makeRequest(accepting types: [String], for loader: Loader) throws -> TransportRequest {
    do {
      var url = try path.resolve(against: loader.defaultServer)
      do {
        try query.forEachPair(called: "query parameter") { url.appendParameter($0, $1) }
      } catch {
        throw error.located(at: TransportRequest(method: method, url: url, options: options))
      }
      var request = TransportRequest(method: method, url: url, options: options)
      request.adopt(loader.pipeline.context)
      request.acceptedStatuses = statusCodes
      request.acceptedTypes = types
      do {
        try request.fill(
          body: try makeBody(loader.pipeline.coders), contentType: nil, headers: trimmedHeaders)
      } catch {
        throw error.located(at: request)
      }
      try loader.token.attach(to: &request)
      loader.defaultHeaders?.apply(
        to: &request, besides: headers, replacingAccept: .any, keepsContentType: false)
      if body != nil { request.addBoundary() }
      request.markAsCall { [path, server = loader.defaultServer] in path.route(under: server) }
      if !types.isEmpty && (!headers.isEmpty || loader.defaultHeaders != nil) { request.acceptNamedTypes() }
      return request
    } catch let error as TransportError {
      throw error.redacted(by: options, in: loader.pipeline.context)
    }
  }

  private var trimmedHeaders: [String: String] {
    headers.values.allSatisfy { $0.trimmingPasteMarks.utf8.count == $0.utf8.count }
      ? headers : headers.mapValues(\.trimmingPasteMarks)
  }

  private func makeBody(_ coders: Coders) throws(TransportError) -> RequestBody? {
    guard let json else { return body?.encoded(by: coders.encoder()) }
    guard body == nil else { throw .invalidRequest("a request has one body, but json and body are set") }
    return .data(try JSONCoding.encode(json, using: coders.encoder()), contentType: MediaType.json)
  }
}

extension TransportRequest {
  /// A call has no `mimeTypes`, so it also accepts what its `Accept` header names.
  fileprivate mutating func acceptNamedTypes() {
    guard let named = headers["Accept"], named != MediaType.json else { return }
    acceptedTypes += named.split(separator: ",").map { MediaType.essence(of: String($0)) }.filter {
      !acceptedTypes.contains($0)
    }
  }
}
