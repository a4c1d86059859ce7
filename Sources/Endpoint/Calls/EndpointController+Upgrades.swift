import EndpointCore

extension EndpointController {
  /// Opens a WebSocket, and returns once the server has accepted it.
  ///
  /// A refusal has as much of its body as comes within 2 s, up to 1 MiB. The log and the trace show the opening,
  /// and no message.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL, whose scheme may be http, https, ws or wss.
  ///   - subprotocols: The subprotocols to offer, best first.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: TLS and other options, merged over the transport's. The timeouts cover only the opening.
  ///   - settings: The limits and timers of the open connection.
  /// - Returns: The connection.
  /// - Throws: A `TransportError`, or a `ResponseError` if the server refuses.
  public nonisolated(nonsending) func webSocket(
    _ path: RequestPath, subprotocols: [String] = [], query: [String: any QueryValue] = [:],
    headers: [String: String] = [:],
    options: TransferOptions = TransferOptions(),
    settings: WebSocketConnection.Settings = WebSocketConnection.Settings()
  ) async throws -> WebSocketConnection {
    let call = Call(method: .get, path: path.withHTTPScheme, query: query, headers: headers, options: options)
    return try await loader.pipeline.webSocket(
      try call.makeRequest(accepting: [], for: loader), subprotocols: subprotocols, settings: settings,
      reporting: .all)
  }

  /// Asks the server to switch to another protocol, and returns the connection's bytes after its 101.
  ///
  /// - Parameters:
  ///   - path: A path under the base, or a whole URL.
  ///   - protocolName: The value of the `Upgrade` header, such as `tcp` or `SPDY/3.1`.
  ///   - method: The method.
  ///   - json: A value to send as JSON with the request.
  ///   - body: Any other body that is in memory.
  ///   - query: Parameters that go after those of the path, sorted by name. Nil is left out, and a list repeats its key.
  ///   - headers: Headers that win over the controller's.
  ///   - options: TLS and other options, merged over the transport's. The timeouts cover only the opening.
  /// - Returns: The connection.
  /// - Throws: A `TransportError`, or a `ResponseError` for any other status.
  public nonisolated(nonsending) func upgrade(
    _ path: RequestPath, to protocolName: String, method: RequestMethod = .get, json: (any Encodable)? = nil,
    body: RequestBody? = nil, query: [String: any QueryValue] = [:], headers: [String: String] = [:],
    options: TransferOptions = TransferOptions()
  ) async throws -> UpgradedConnection {
    let call = Call(
      method: method, path: path.withHTTPScheme, json: json, body: body, query: query, headers: headers,
      options: options)
    return try await loader.pipeline.upgrade(
      try call.makeRequest(accepting: [], for: loader), to: protocolName, reporting: .all)
  }
}
