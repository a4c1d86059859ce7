import EndpointCore

extension Pipeline {
  /// Opens a WebSocket.
  package func webSocket(
    _ template: TransportRequest, subprotocols: [String], settings: WebSocketConnection.Settings,
    reporting: EventScope,
    fail: @escaping @Sendable (any Error) -> any Error = { $0 }
  ) async throws -> WebSocketConnection {
    var request = template
    do {
      try settings.validate()
      try WebSocketHandshake.prepare(&request, subprotocols: subprotocols, settings: settings)
    } catch {
      throw error.located(at: request)
    }
    return try await open(&request, reporting: reporting, fail: fail) {
      channel, response, source throws(TransportError) in
      try WebSocketConnection(
        channel, after: response,
        terms: try WebSocketHandshake.terms(of: response.headers, to: channel.sentHeaders),
        settings: settings, source: source)
    }
  }
}
