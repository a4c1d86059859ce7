import Foundation

/// Encodes a `[String: Any]` tree, so that a bad value gives an error with its key path.
package struct UntypedJSON: Encodable {
  private static let maxDepth: Int = 500
  private let value: Any
  private let depth: Int

  package init(_ value: Any, depth: Int = 0) {
    self.value = value
    self.depth = depth
  }

  package func encode(to encoder: any Encoder) throws {
    guard depth <= Self.maxDepth else {
      throw Unencodable("nesting deeper than \(Self.maxDepth)", in: encoder)
    }
    var container = encoder.singleValueContainer()
    if let optional = value as? any AnyOptional, type(of: value) is any AnyOptional.Type {
      return try container.encode(UntypedJSON(optional.wrapped ?? NSNull(), depth: depth))
    }
    switch value {
    case is NSNull: try container.encodeNil()
    case let object as [String: Any]:
      try container.encode(object.mapValues { UntypedJSON($0, depth: depth + 1) })
    case let array as [Any]: try container.encode(array.map { UntypedJSON($0, depth: depth + 1) })
    case let encodable as any Encodable: try container.encode(encodable)
    case let decimal as NSDecimalNumber: try container.encode(decimal.decimalValue)
    case let number as NSNumber: try container.encode(Self.plain(number))
    case let text as String: try container.encode(text)
    case let text as Substring: try container.encode(String(text))
    case let date as Date: try container.encode(date)
    default: throw Unencodable("a value of the type \(type(of: value)), which is not Encodable,", in: encoder)
    }
  }

  /// What `JSONSerialization` parsed comes back as `NSNumber`, whatever it was.
  private static func plain(_ number: NSNumber) -> any Encodable {
    if type(of: number) == type(of: NSNumber(value: true)) { return number.boolValue }
    return (number as? Int64) ?? (number as? UInt64) as (any Encodable)? ?? number.doubleValue
  }
}

private protocol AnyOptional {
  var wrapped: Any? { get }
}

extension Optional: AnyOptional {
  fileprivate var wrapped: Any? { map { $0 } }
}
