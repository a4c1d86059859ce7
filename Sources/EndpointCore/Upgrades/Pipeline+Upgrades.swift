import Foundation

extension Pipeline {
  /// Switches a connection to another protocol. `fail` turns a later failure into the front's error.
  package func upgrade(
    _ template: TransportRequest, to protocols: String, reporting: EventScope,
    fail: @escaping @Sendable (any Error) -> any Error = { $0 }
  ) async throws -> UpgradedConnection {
    var request = template
    do { try request.askForUpgrade(to: protocols) } catch { throw error.located(at: request) }
    return try await open(&request, reporting: reporting, fail: fail) {
      channel, response, source throws(TransportError) in
      try Self.checkProtocol(of: response, askedFor: channel.sentHeaders)
      return try UpgradedConnection(channel, after: response, source: source)
    }
  }

  package func open<Connection>(
    _ request: inout TransportRequest, reporting: EventScope,
    fail: @escaping @Sendable (any Error) -> any Error,
    connect: (UpgradedChannel, TransportResponse, StreamSource) throws(TransportError) -> Connection
  ) async throws -> Connection {
    try await load(&request, reporting: reporting) { response, request in
      guard case .channel(let channel) = response.attachment else {
        throw TransportError(
          kind: .invalidResponse,
          message:
            "a decorator or a transport returned a 101 without its connection. Return the response that it got, "
            + "or in a test, reply with .webSocket or .upgrade."
        ).located(at: request)
      }
      let source = StreamSource(
        pipeline: self, request: request.nameOnly, reporting: reporting, fail: fail, renew: { _ in })
      do throws(TransportError) { return try connect(channel, response, source) } catch var error {
        channel.discard()
        error.metrics = response.metrics
        throw error.redirected(to: response.redirectedURL, by: request.redactionRule).located(at: request)
      }
    }
  }

  /// A server need not name the protocol, but it must not pick one that was not asked for (RFC 9110 §7.8).
  private static func checkProtocol(of response: TransportResponse, askedFor sent: HeaderFields)
    throws(TransportError)
  {
    guard
      let chosen = response.headers.listItems(of: "Upgrade").first(where: { !sent.lists($0, in: "Upgrade") })
    else { return }
    throw TransportError(
      kind: .invalidResponse,
      message: "the server switched to \(chosen.printable), not \((sent["Upgrade"] ?? "").printable)")
  }
}

extension TransportRequest {
  /// Enough to name the request in an error. A connection keeps this for days.
  fileprivate var nameOnly: TransportRequest {
    var bare = TransportRequest(method: method, url: url)
    bare.inherit(redactionRule)
    return bare
  }
}
