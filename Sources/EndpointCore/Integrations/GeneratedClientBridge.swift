import Foundation

/// Carries the calls of a generated client, such as swift-openapi-generator's, which judges statuses and parses bodies itself.
package final class GeneratedClientBridge: Sendable {
  package struct Reply: Sendable {
    package let statusCode: Int
    /// They describe the body as it is given, which is decoded.
    package let headers: HeaderFields
    /// Nil if the response can have none.
    package let body: TransportBody?
    package let length: Int64?
  }

  /// Takes a status that is not 2xx out of the pipeline, which has retried it and posted its event.
  private struct Refusal: Error, CustomStringConvertible, CustomReflectable {
    let response: TransportResponse

    var description: String { "the server answered \(response.statusCode)" }
    var customMirror: Mirror { Mirror(self, children: []) }
  }

  private static let maxCollectedBytes: Int64 = 64 << 10
  private let pipeline: Pipeline
  private let options: TransferOptions

  package init(transport: any HTTPTransport, options: TransferOptions) {
    pipeline = Pipeline(transport: transport, log: nil) { _, response, _ in Refusal(response: response) }
    self.options = options
  }

  /// Only a body that can be read again can be retried. A small one is collected, so that it may share a connection.
  package static func body<Chunks: AsyncSequence & Sendable>(
    _ chunks: Chunks, length: Int64?, isRepeatable: Bool
  ) async throws -> RequestBody
  where Chunks.Element: Sequence<UInt8>, Chunks.AsyncIterator: SendableMetatype {
    let body = RequestBody.stream(chunks, length: length, isRepeatable: isRepeatable)
    guard isRepeatable, let length, length <= maxCollectedBytes else { return body }
    var data = Data()
    for try await chunk in chunks {
      data.append(contentsOf: chunk)
      // The stream fails with the error for a wrong length.
      if data.count > length { return body }
    }
    return data.count == length ? .data(data) : body
  }

  /// `target` is a path and a query, already encoded.
  package func send(
    _ method: String, baseURL: URL, target: String, headers: HeaderFields, body: RequestBody?,
    operation: String
  ) async throws -> Reply {
    var url = try RequestURL(baseURL)
    try url.append(encodedTarget: target)
    var request = TransportRequest(
      method: RequestMethod(rawValue: method), url: url, headers: headers, body: body, options: options)
    request.load.makeRoute = { operation }
    request.tags["operation"] = operation
    if !Self.acceptsOnlyJSON(headers) { request.delivery = .stream }
    let response: TransportResponse
    do {
      response = try await pipeline.load(&request, reporting: .all) { response, _ in response }
    } catch let refusal as Refusal {
      response = refusal.response
    }
    return reply(with: response, to: request)
  }

  /// Generated code collects JSON whole. As a load into memory it shares a connection, has a total limit, and is retried if it is cut off.
  private static func acceptsOnlyJSON(_ headers: HeaderFields) -> Bool {
    headers["Accept"]?.split(separator: ",").allSatisfy { item in
      MediaType.matches(String(item), pattern: MediaType.json) && !item.contains("stream")
    } ?? false
  }

  private func reply(with response: TransportResponse, to request: TransportRequest) -> Reply {
    let headers = response.headers
    if request.method == .head || [204, 304].contains(response.statusCode) {
      return Reply(statusCode: response.statusCode, headers: headers, body: nil, length: nil)
    }
    if let stream = response.stream {
      return Reply(
        statusCode: response.statusCode, headers: headers, body: stream, length: headers.contentLength)
    }
    guard response.isTruncated else {
      return Reply(
        statusCode: response.statusCode, headers: headers, body: TransportBody(response.body),
        length: Int64(response.body.count))
    }
    let error = TransportError(
      kind: .interrupted, message: "only the first \(response.body.count) bytes of the body were kept"
    ).located(at: request)
    let pipe = TransportBody.pipe { write in
      try await write(response.body)
      throw error
    }
    return Reply(
      statusCode: response.statusCode, headers: headers, body: TransportBody(reader: BodyReader(pipe)),
      length: nil)
  }
}
