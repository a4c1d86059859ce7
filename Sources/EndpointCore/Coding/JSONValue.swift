import Foundation

/// Any JSON, for an answer that has no type of its own.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://metrics.internal")
/// let answer: JSONValue = try await api.get("query", query: ["query": "up"])
/// print(answer["data"]?["result"]?[0]?["metric"]?["job"]?.string ?? "none")
/// ```
///
/// Each accessor is nil for another kind of value, and converts nothing. Whole numbers of up to 38 digits stay
/// exact, and any other number is a `Double`. An object's keys are as they came, whatever the decoder's key strategy.
public struct JSONValue: Hashable, Sendable {
  private enum Storage: Hashable, Sendable {
    case null
    case bool(Bool)
    case whole(Int128)
    case fraction(Double)
    case string(String)
    case array([JSONValue])
    case object([String: JSONValue])
  }

  private var storage: Storage

  private init(storage: Storage) { self.storage = storage }

  /// JSON's null.
  public static var null: JSONValue { JSONValue(storage: .null) }

  /// A Boolean.
  public init(_ value: Bool) { storage = .bool(value) }

  /// A whole number.
  public init(_ value: some BinaryInteger) {
    storage = Int128(exactly: value).map(Storage.whole) ?? .fraction(Double(value))
  }

  /// A number. One that is not finite cannot be encoded.
  public init(_ value: Double) {
    storage = Int64(exactly: value).map { .whole(Int128($0)) } ?? .fraction(value)
  }

  /// A string.
  public init(_ value: String) { storage = .string(value) }

  /// An array.
  public init(_ value: [JSONValue]) { storage = .array(value) }

  /// An object.
  public init(_ value: [String: JSONValue]) { storage = .object(value) }

  /// Whether it is null.
  public var isNull: Bool { storage == .null }

  /// The Boolean.
  public var bool: Bool? { if case .bool(let value) = storage { value } else { nil } }

  /// The number, if it is whole and fits.
  public var int: Int? { if case .whole(let value) = storage { Int(exactly: value) } else { nil } }

  /// The number, rounded if need be.
  public var double: Double? {
    switch storage {
    case .whole(let value): Double(value)
    case .fraction(let value): value
    default: nil
    }
  }

  /// The string.
  public var string: String? { if case .string(let value) = storage { value } else { nil } }

  /// The array's elements.
  public var array: [JSONValue]? { if case .array(let value) = storage { value } else { nil } }

  /// The object's members.
  public var object: [String: JSONValue]? { if case .object(let value) = storage { value } else { nil } }

  /// An object's member. Setting nil removes it. Setting one on any other value replaces that with an object.
  public subscript(key: String) -> JSONValue? {
    get { object?[key] }
    set {
      var members = object ?? [:]
      // The members are then held once, and are not copied.
      storage = .null
      members[key] = newValue
      storage = .object(members)
    }
  }

  /// An array's element. Nil outside its bounds.
  public subscript(index: Int) -> JSONValue? {
    array.flatMap { $0.indices.contains(index) ? $0[index] : nil }
  }

  /// This value as a type of your own, by `decoder` or else the default one. A mismatch throws `invalidResponse`.
  public func decode<Value: Decodable>(
    _ type: Value.Type = Value.self, using decoder: (any JSONBodyDecoder)? = nil
  )
    throws -> Value
  {
    try JSONCoding.decode(
      type, from: try JSONCoding.plainEncoder.encode(self), using: decoder ?? JSONCoding.plainDecoder,
      named: "a JSONValue")
  }
}

extension JSONValue: Codable {
  /// Reads any value.
  public init(from decoder: any Decoder) throws {
    let container = try decoder.singleValueContainer()
    if container.decodeNil() {
      storage = .null
    } else if let text = try? container.decode(String.self) {
      storage = .string(text)
    } else if (try? decoder.container(keyedBy: NoKey.self)) != nil {
      storage = .object(try container.decode([String: JSONValue].self))
    } else if (try? decoder.unkeyedContainer()) != nil {
      storage = .array(try container.decode([JSONValue].self))
    } else if let flag = try? container.decode(Bool.self) {
      storage = .bool(flag)
    } else {
      let number = try container.decode(Double.self)
      let hasLostDigits = abs(number) >= 0x1p53
      guard hasLostDigits, let whole = (try? container.decode(Decimal.self)).flatMap({ Int128("\($0)") })
      else {
        storage = JSONValue(number).storage
        return
      }
      storage = .whole(whole)
    }
  }

  /// Writes the value.
  public func encode(to encoder: any Encoder) throws {
    var container = encoder.singleValueContainer()
    switch storage {
    case .null: try container.encodeNil()
    case .bool(let value): try container.encode(value)
    case .whole(let value):
      if let small = Int64(exactly: value) {
        try container.encode(small)
      } else {
        try container.encode(value)
      }
    case .fraction(let value): try container.encode(value)
    case .string(let value): try container.encode(value)
    case .array(let value): try container.encode(value)
    case .object(let value): try container.encode(value)
    }
  }

  private enum NoKey: CodingKey {}
}

extension JSONValue: CustomStringConvertible {
  /// The JSON text, with sorted keys. It is not redacted.
  public var description: String {
    (try? JSONCoding.plainEncoder.encode(self)).map { String(bytes: $0) } ?? "JSON that cannot be encoded"
  }
}

extension JSONValue: ExpressibleByBooleanLiteral, ExpressibleByIntegerLiteral, ExpressibleByFloatLiteral,
  ExpressibleByStringInterpolation, ExpressibleByArrayLiteral, ExpressibleByDictionaryLiteral
{
  /// A Boolean.
  public init(booleanLiteral value: Bool) { storage = .bool(value) }
  /// A whole number.
  public init(integerLiteral value: Int64) { storage = .whole(Int128(value)) }
  /// A number.
  public init(floatLiteral value: Double) { self.init(value) }
  /// A string.
  public init(stringLiteral value: String) { storage = .string(value) }
  /// An array.
  public init(arrayLiteral elements: JSONValue...) { storage = .array(elements) }
  /// An object. Of two members with one key, the last counts.
  public init(dictionaryLiteral members: (String, JSONValue)...) {
    storage = .object(Dictionary(members) { $1 })
  }
}
