import Foundation

/// Reads JSON. `JSONDecoder` conforms, and so can a faster decoder from another package.
///
/// ```swift
/// struct FastDecoder: JSONBodyDecoder {
///   func decode<Value: Decodable>(_ type: Value.Type, from data: Data) throws -> Value {
///     try JSONDecoder().decode(type, from: data)  // Call your library here.
///   }
/// }
///
/// let api = try EndpointClient(baseURL: "https://billing.internal", decoder: FastDecoder())
/// ```
///
/// It is called from many tasks at once, and gets no UTF-8 byte-order mark. Whatever it throws counts as a body that
/// did not decode. A `DecodingError` also gives the caller the key path.
public protocol JSONBodyDecoder: Sendable {
  /// Decodes one JSON text.
  func decode<Value: Decodable>(_ type: Value.Type, from data: Data) throws -> Value
}

/// Writes JSON. `JSONEncoder` conforms. It is called from many tasks at once, and an error fails the call unsent.
public protocol JSONBodyEncoder: Sendable {
  /// Encodes one value as UTF-8.
  func encode<Value: Encodable>(_ value: Value) throws -> Data
}

extension JSONDecoder: JSONBodyDecoder {}

extension JSONEncoder: JSONBodyEncoder {}
