import EndpointCore

// The result that the caller asks for picks one of each verb's three forms.
extension EndpointController {
  /// Sends a GET, and returns the body of a 2xx as the type that you ask for.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  ///   - type: The result's type, where the context does not give it.
  /// - Returns: Text for a `String`, the bytes for `Data`, and decoded JSON for any other type. An optional is nil for an empty body.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status or an unfit body.
  public nonisolated(nonsending) func get<Value: Decodable>(
    _ path: RequestPath, query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(), as type: Value.Type = Value.self
  ) async throws -> Value {
    try await loader.payload(
      of: Call(method: .get, path: path, query: query, headers: headers, options: options))
  }

  /// Sends a GET, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func get<Value: Decodable>(
    _ path: RequestPath, query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await loader.response(
      to: Call(method: .get, path: path, query: query, headers: headers, options: options))
  }

  /// Sends a GET, and only checks that the status is 2xx.
  public nonisolated(nonsending) func get(
    _ path: RequestPath, query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws {
    try await loader.performIgnoringBody(
      Call(method: .get, path: path, query: query, headers: headers, options: options))
  }

  /// Sends a HEAD, and returns the status and the headers of a 2xx.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  /// - Returns: The response, whose payload is empty.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status.
  @discardableResult
  public nonisolated(nonsending) func head(
    _ path: RequestPath, query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws -> EndpointResponse<Data> {
    try await loader.response(
      to: Call(method: .head, path: path, query: query, headers: headers, options: options))
  }

  /// Sends a HEAD where generic code needs a result. The body is empty, so the type must allow that.
  public nonisolated(nonsending) func head<Value: Decodable>(
    _ path: RequestPath, query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(), as type: Value.Type = Value.self
  ) async throws -> Value {
    try await loader.payload(
      of: Call(method: .head, path: path, query: query, headers: headers, options: options))
  }

  /// Sends a HEAD, and only checks that the status is 2xx.
  @_disfavoredOverload
  public nonisolated(nonsending) func head(
    _ path: RequestPath, query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws {
    try await loader.performIgnoringBody(
      Call(method: .head, path: path, query: query, headers: headers, options: options))
  }

  /// Sends a POST, and returns the body of a 2xx as the type that you ask for.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - json: A value to send as JSON.
  ///   - body: Any other body, such as `.form(…)`, `.file(…)` or `.json(…).gzipped()`.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  ///   - type: The result's type, where the context does not give it.
  /// - Returns: Text for a `String`, the bytes for `Data`, and decoded JSON for any other type. An optional is nil for an empty body.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status or an unfit body.
  public nonisolated(nonsending) func post<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(), as type: Value.Type = Value.self
  ) async throws -> Value {
    try await loader.payload(
      of: Call(
        method: .post, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a POST, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func post<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await loader.response(
      to: Call(
        method: .post, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a POST, and only checks that the status is 2xx.
  public nonisolated(nonsending) func post(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws {
    try await loader.performIgnoringBody(
      Call(
        method: .post, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a PUT, and returns the body of a 2xx as the type that you ask for.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - json: A value to send as JSON.
  ///   - body: Any other body, such as `.form(…)`, `.file(…)` or `.json(…).gzipped()`.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  ///   - type: The result's type, where the context does not give it.
  /// - Returns: Text for a `String`, the bytes for `Data`, and decoded JSON for any other type. An optional is nil for an empty body.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status or an unfit body.
  public nonisolated(nonsending) func put<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(), as type: Value.Type = Value.self
  ) async throws -> Value {
    try await loader.payload(
      of: Call(
        method: .put, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a PUT, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func put<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await loader.response(
      to: Call(
        method: .put, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a PUT, and only checks that the status is 2xx.
  public nonisolated(nonsending) func put(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws {
    try await loader.performIgnoringBody(
      Call(method: .put, path: path, json: json, body: body, query: query, headers: headers, options: options)
    )
  }

  /// Sends a PATCH, and returns the body of a 2xx as the type that you ask for.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - json: A value to send as JSON.
  ///   - body: Any other body, such as `.form(…)`, `.file(…)` or `.json(…).gzipped()`.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  ///   - type: The result's type, where the context does not give it.
  /// - Returns: Text for a `String`, the bytes for `Data`, and decoded JSON for any other type. An optional is nil for an empty body.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status or an unfit body.
  public nonisolated(nonsending) func patch<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(), as type: Value.Type = Value.self
  ) async throws -> Value {
    try await loader.payload(
      of: Call(
        method: .patch, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a PATCH, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func patch<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await loader.response(
      to: Call(
        method: .patch, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a PATCH, and only checks that the status is 2xx.
  public nonisolated(nonsending) func patch(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws {
    try await loader.performIgnoringBody(
      Call(
        method: .patch, path: path, json: json, body: body, query: query, headers: headers, options: options))
  }

  /// Sends a DELETE, and returns the body of a 2xx as the type that you ask for.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - json: A value to send as JSON.
  ///   - body: Any other body, such as `.form(…)`, `.file(…)` or `.json(…).gzipped()`.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  ///   - type: The result's type, where the context does not give it.
  /// - Returns: Text for a `String`, the bytes for `Data`, and decoded JSON for any other type. An optional is nil for an empty body.
  /// - Throws: A `TransportError`, or a `ResponseError` for another status or an unfit body.
  public nonisolated(nonsending) func delete<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(), as type: Value.Type = Value.self
  ) async throws -> Value {
    try await loader.payload(
      of: Call(
        method: .delete, path: path, json: json, body: body, query: query, headers: headers, options: options)
    )
  }

  /// Sends a DELETE, and returns the body with the status, the headers and the raw bytes.
  public nonisolated(nonsending) func delete<Value: Decodable>(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(),
    as type: EndpointResponse<Value>.Type = EndpointResponse<Value>.self
  ) async throws -> EndpointResponse<Value> {
    try await loader.response(
      to: Call(
        method: .delete, path: path, json: json, body: body, query: query, headers: headers, options: options)
    )
  }

  /// Sends a DELETE, and only checks that the status is 2xx.
  public nonisolated(nonsending) func delete(
    _ path: RequestPath, json: (any Encodable)? = nil, body: RequestBody? = nil,
    query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws {
    try await loader.performIgnoringBody(
      Call(
        method: .delete, path: path, json: json, body: body, query: query, headers: headers, options: options)
    )
  }
}
