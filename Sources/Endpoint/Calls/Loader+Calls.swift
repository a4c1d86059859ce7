import EndpointCore
import Foundation

/// `String`, `Data` and their optionals are told apart from JSON here. As overloads they would make calls ambiguous.
extension Loader {
  nonisolated(nonsending) func payload<Value: Decodable>(of call: Call) async throws -> Value {
    try await perform(call) { value, _, _ in value }
  }

  nonisolated(nonsending) func response<Value: Decodable>(to call: Call) async throws -> EndpointResponse<
    Value
  > {
    try await perform(call) { EndpointResponse($0, from: $1, to: $2) }
  }

  @inline(__always) private nonisolated(nonsending) func perform<Value: Decodable, Outcome>(
    _ call: Call, makeResult: (Value, TransportResponse, TransportRequest) -> Outcome
  ) async throws -> Outcome {
    let plain = Value.self as? any PlainPayload.Type
    var request = try call.makeRequest(accepting: plain == nil ? MediaType.onlyJSON : ["*/*"], for: self)
    return try await pipeline.load(&request, reporting: .all) { response, request in
      makeResult(
        try pipeline.parsing(response, to: request) { try parse(response.body, as: plain) }, response, request
      )
    }
  }

  /// JSON is asked for first, as some servers explain an error only then.
  nonisolated(nonsending) func performIgnoringBody(_ call: Call) async throws {
    var request = try call.makeRequest(accepting: [MediaType.json, "*/*"], for: self)
    try await pipeline.load(&request, reporting: .all) { _, _ in }
  }

  func pages<Page: Decodable>(of call: Call) -> PageSequence<Page> {
    let plain = Page.self as? any PlainPayload.Type
    let paging = Page.self as? any EndpointPageable.Type
    return PageSequence(
      isNumbered: paging != nil, context: pipeline.context,
      makeRequest: { page in
        var request = try call.makeRequest(accepting: plain == nil ? MediaType.onlyJSON : ["*/*"], for: self)
        try paging?.select(page: page, in: &request.url)
        return request
      },
      load: { request, _ in
        try await self.pipeline.page(request, reporting: .all) { try self.parse($0, as: plain) }
      })
  }

  private func parse<Value: Decodable>(_ body: Data, as plain: (any PlainPayload.Type)?) throws -> Value {
    if let plain, let value: Value = try parse(body, plainlyAs: plain) { return value }
    return try JSONCoding.decode(Value.self, from: body, using: pipeline.coders.decoder())
  }

  /// Kept apart, as its types would be looked up for JSON too.
  @inline(never) private func parse<Value>(_ body: Data, plainlyAs plain: any PlainPayload.Type) throws
    -> Value?
  {
    try plain.init(plainBody: body) as? Value
  }
}
