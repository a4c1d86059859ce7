import EndpointCore

/// The arguments of a verb, which become an endpoint of the class model.
struct Call {
  let method: RequestMethod
  let path: RequestPath
  var json: (any Encodable)?
  var body: RequestBody?
  let query: [String: String]
  let headers: [String: String]
  var statusCodes: (any Collection<Int>)?
  let options: TransferOptions

  /// `String`, `Data` and their optionals are told apart here. As overloads they would make calls ambiguous.
  func endpoint<Value: Decodable>(
    for type: Value.Type, isPaged: Bool = false
  ) -> Endpoint<Value> {
    guard !(type is any PlainPayload.Type) else {
      return endpoint(accepting: ["*/*"])
    }
    return apply(
      to: CodableEndpoint(
        json: json, statusCodes: statusCodes, upload: body),
      isPaged: isPaged)
  }

  /// Nil accepts what a stream does by default.
  func endpoint<Payload>(accepting types: [String]?) -> Endpoint<Payload> {
    apply(
      to: Endpoint(json: json, mimeTypes: types, statusCodes: statusCodes, upload: body))
  }

  func apply<Payload>(to endpoint: Endpoint<Payload>, isPaged: Bool = false) -> Endpoint<Payload> {
    endpoint.method = method
    endpoint.extras.call = (path, isPaged)
    endpoint.queryParams = query
    endpoint.headers =
      headers.values.allSatisfy { $0.trimmingPasteMarks.utf8.count == $0.utf8.count }
      ? headers : headers.mapValues(\.trimmingPasteMarks)
    endpoint.options = options
    return endpoint
  }
}

extension EndpointController {
  nonisolated(nonsending) func perform<Value: Decodable>(_ call: Call) async throws -> EndpointResponse<Value>
  {
    try await response(call.endpoint(for: Value.self))
  }

  nonisolated(nonsending) func payload<Value: Decodable>(of call: Call) async throws -> Value {
    try await load(call.endpoint(for: Value.self))
  }

  /// JSON is asked for first, as some servers explain an error only then.
  nonisolated(nonsending) func performIgnoringBody(_ call: Call) async throws {
    try await load(
      call.endpoint(accepting: [MediaType.json, "*/*"]) as Endpoint<Void>)
  }
}
