import EndpointCore

extension MemoryChannel {
  /// The server's end of a WebSocket. It sends no pings, takes messages of any size, and waits for any reader.
  package func acceptWebSocket(subprotocol: String?) throws -> WebSocketConnection {
    try WebSocketConnection(
      channel(at: 1), after: TransportResponse(statusCode: 101, headers: sentHeaders),
      terms: WebSocketHandshake.Terms(subprotocol: subprotocol),
      settings: WebSocketConnection.Settings(
        maxMessageBytes: .max, pingInterval: Timeouts.never, closeTimeout: Timeouts.never),
      source: nil)
  }
}
