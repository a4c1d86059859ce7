import EndpointCore
import EndpointTransport

extension ScriptedReply {
  /// A WebSocket, whose server is the script.
  ///
  /// The script gets the server's end, with the request's headers. When it returns, that end closes with 1000.
  /// If it throws, the connection drops without a close frame.
  ///
  /// ```swift
  /// let server = TestTransporter()
  /// server.on(.get, "/feed", reply: .webSocket { peer in
  ///   for try await message in peer { try await peer.send(message) }
  /// })
  /// ```
  public static func webSocket(
    subprotocol: String? = nil,
    _ script: @escaping @Sendable (_ peer: WebSocketConnection) async throws -> Void
  ) -> ScriptedReply {
    switching { request, headers, channel in
      guard let key = request.headers["Sec-WebSocket-Key"] else { throw mismatch("a WebSocket") }
      headers["Sec-WebSocket-Accept"] = WebSocketHandshake.acceptance(of: key)
      headers["Sec-WebSocket-Protocol"] = subprotocol
      run(script, with: try channel.acceptWebSocket(subprotocol: subprotocol), on: channel) {
        await $0.close()
      }
    }
  }

  /// A 101 for whatever protocol is asked for, whose server is the script. The connection closes when the script ends.
  public static func upgrade(_ script: @escaping @Sendable (_ peer: UpgradedConnection) async throws -> Void)
    -> ScriptedReply
  {
    switching { _, _, channel in
      run(script, with: try channel.acceptBytes(), on: channel) { await $0.close() }
    }
  }

  private static func switching(
    _ accept: @escaping @Sendable (TransportRequest, inout HeaderFields, MemoryChannel) throws -> Void
  ) -> ScriptedReply {
    var reply = response(101)
    reply.switchProtocols = { request in
      guard request.isUpgrade, let name = request.headers.listItems(of: "Upgrade").first else {
        throw mismatch("an upgrade")
      }
      let channel = MemoryChannel(sentHeaders: request.headers)
      var response = TransportResponse(statusCode: 101, headers: ["Connection": "Upgrade", "Upgrade": name])
      try accept(request, &response.headers, channel)
      response.attachment = .channel(channel.makeClientEnd())
      return response
    }
    return reply
  }

  private static func run<Peer: Sendable>(
    _ script: @escaping @Sendable (Peer) async throws -> Void, with peer: Peer, on channel: MemoryChannel,
    close: @escaping @Sendable (Peer) async -> Void
  ) {
    Task {
      do {
        try await script(peer)
        await close(peer)
      } catch {
        // The peer must outlive the drop, as releasing it would close in order.
        channel.dropServerEnd { withExtendedLifetime(peer) {} }
      }
    }
  }

  private static func mismatch(_ what: String) -> TransportError {
    .invalidRequest("the scripted reply is \(what), but the request does not ask for one")
  }
}
