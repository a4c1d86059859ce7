import EndpointCore

// A literal such as `["model": name, "stream": true]` has no `Encodable` type, so each call that takes `json:` has a
// form for it. Nil is sent as null, and any other value must be `Encodable`, or a dictionary or an array of such.
extension EndpointController {
  /// Sends a POST with mixed JSON, and returns the body of a 2xx as the type that you ask for.
  public nonisolated(nonsending) func post<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: Value.Type = Value.self
  ) async throws -> Value {
    try await post(path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a POST with mixed JSON, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func post<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await post(path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a POST with mixed JSON, and only checks that the status is 2xx.
  public nonisolated(nonsending) func post(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions()
  ) async throws {
    try await post(path, json: UntypedJSON(json), query: query, headers: headers, options: options)
  }

  /// Sends a PUT with mixed JSON, and returns the body of a 2xx as the type that you ask for.
  public nonisolated(nonsending) func put<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: Value.Type = Value.self
  ) async throws -> Value {
    try await put(path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a PUT with mixed JSON, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func put<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await put(path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a PUT with mixed JSON, and only checks that the status is 2xx.
  public nonisolated(nonsending) func put(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions()
  ) async throws {
    try await put(path, json: UntypedJSON(json), query: query, headers: headers, options: options)
  }

  /// Sends a PATCH with mixed JSON, and returns the body of a 2xx as the type that you ask for.
  public nonisolated(nonsending) func patch<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: Value.Type = Value.self
  ) async throws -> Value {
    try await patch(path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a PATCH with mixed JSON, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func patch<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await patch(path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a PATCH with mixed JSON, and only checks that the status is 2xx.
  public nonisolated(nonsending) func patch(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions()
  ) async throws {
    try await patch(path, json: UntypedJSON(json), query: query, headers: headers, options: options)
  }

  /// Sends a DELETE with mixed JSON, and returns the body of a 2xx as the type that you ask for.
  public nonisolated(nonsending) func delete<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: Value.Type = Value.self
  ) async throws -> Value {
    try await delete(
      path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a DELETE with mixed JSON, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func delete<Value: Decodable>(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await delete(
      path, json: UntypedJSON(json), query: query, headers: headers, options: options, as: type)
  }

  /// Sends a DELETE with mixed JSON, and only checks that the status is 2xx.
  public nonisolated(nonsending) func delete(
    _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], options: TransferOptions = TransferOptions()
  ) async throws {
    try await delete(path, json: UntypedJSON(json), query: query, headers: headers, options: options)
  }

  /// Sends any method with mixed JSON.
  public nonisolated(nonsending) func send<Value: Decodable>(
    _ method: RequestMethod, _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], statusCodes: some Collection<Int> = 200..<300,
    options: TransferOptions = TransferOptions(), as type: Value.Type = Value.self
  ) async throws -> EndpointResponse<Value> {
    try await send(
      method, path, json: UntypedJSON(json), query: query, headers: headers, statusCodes: statusCodes,
      options: options, as: type)
  }

  /// Sends any method with mixed JSON, and returns the response with its bytes.
  @discardableResult
  public nonisolated(nonsending) func send(
    _ method: RequestMethod, _ path: RequestPath, json: [String: Any?], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:], statusCodes: some Collection<Int> = 200..<300,
    options: TransferOptions = TransferOptions()
  ) async throws -> EndpointResponse<Data> {
    try await send(
      method, path, json: UntypedJSON(json), query: query, headers: headers, statusCodes: statusCodes,
      options: options)
  }

  /// Sends mixed JSON, and opens the response as a stream.
  public nonisolated(nonsending) func stream(
    _ path: RequestPath, method: RequestMethod = .get, json: [String: Any?],
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    statusCodes: some Collection<Int> = 200..<300, options: TransferOptions = TransferOptions()
  ) async throws -> ResponseStream {
    try await stream(
      path, method: method, json: UntypedJSON(json), query: query, headers: headers, statusCodes: statusCodes,
      options: options)
  }

  /// Sends mixed JSON, and asks the server to switch to another protocol.
  public nonisolated(nonsending) func upgrade(
    _ path: RequestPath, to protocolName: String, method: RequestMethod = .get, json: [String: Any?],
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws -> UpgradedConnection {
    try await upgrade(
      path, to: protocolName, method: method, json: UntypedJSON(json), query: query, headers: headers,
      options: options)
  }
}
