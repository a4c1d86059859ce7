import EndpointCore
import Foundation

extension WebSocketConnection {
  /// Sends a value as JSON in a text message, with the controller's encoder.
  public nonisolated(nonsending) func send(json value: some Encodable) async throws {
    let json: Data
    do {
      json = try JSONCoding.encode(value, using: coders.encoder())
    } catch {
      throw await failures.report(error)
    }
    try await send(WireMessage(isText: true, payload: json))
  }

  /// Sends an object of mixed values as JSON in a text message. Nil is sent as null.
  public nonisolated(nonsending) func send(json object: [String: Any?]) async throws {
    try await send(json: UntypedJSON(object))
  }

  /// The next message, text or binary, decoded from JSON with the controller's decoder. Nil after an orderly close.
  ///
  /// A message that does not decode throws `invalidResponse`. The connection stays open, so reading can go on.
  public nonisolated(nonsending) func receive<Value: Decodable>(_ type: Value.Type) async throws -> Value? {
    guard let message = try await receive() else { return nil }
    do { return try message.decode(type, using: coders.decoder) } catch let error as TransportError {
      throw await failures.report(error)
    }
  }

  /// A message as JSON, with the controller's decoder, for a feed whose messages have several types.
  ///
  /// A mismatch throws `invalidResponse`.
  public func decode<Value: Decodable>(_ type: Value.Type, from message: Message) throws -> Value {
    try message.decode(type, using: coders.decoder)
  }
}

extension WebSocketConnection.Message {
  /// The message as JSON, by `decoder` or else the default one. A mismatch throws `invalidResponse`.
  ///
  /// A message does not know its controller. For that one's decoder, use ``WebSocketConnection/decode(_:from:)``.
  public func decode<Value: Decodable>(
    _ type: Value.Type = Value.self, using decoder: (any JSONBodyDecoder)? = nil
  )
    throws -> Value
  {
    let json =
      switch self {
      case .text(let text): Data(text.utf8)
      case .binary(let data): data
      }
    return try JSONCoding.decode(
      type, from: json, using: decoder ?? JSONCoding.plainDecoder, named: "a message")
  }
}
