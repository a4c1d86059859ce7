import Foundation

/// JSON as both models read and write it.
package enum JSONCoding {
  // Both are safe to share, and nothing changes them.
  package static let plainDecoder: JSONDecoder = {
    let decoder = JSONDecoder()
    decoder.dateDecodingStrategy = dateDecoding(formatter: nil)
    return decoder
  }()
  package static let plainEncoder: JSONEncoder = {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    encoder.dateEncodingStrategy = dateEncoding(formatter: nil)
    return encoder
  }()

  /// Dates are read by `formatter` if it can, and otherwise as RFC 3339.
  static func dateDecoding(formatter: DateFormatter?)
    -> JSONDecoder.DateDecodingStrategy
  {
    .custom { decoder in
      let container = try decoder.singleValueContainer()
      do {
        guard let text = try? container.decode(String.self) else {
          _ = try container.decode(Double.self)
          throw Timestamp.Problem.number
        }
        return try formatter?.date(from: text) ?? Timestamp.parse(text)
      } catch let problem as Timestamp.Problem {
        let reason =
          formatter != nil && problem != .number
          ? "the date does not fit the dateFormatter" : problem.rawValue
        throw JSONDiagnosis.finding(reason, at: decoder.codingPath)
      }
    }
  }

  static func dateEncoding(formatter: DateFormatter?) -> JSONEncoder.DateEncodingStrategy {
    .custom { date, encoder in
      guard let standard = Timestamp.format(date) else {
        throw Unencodable("a date outside the years 0 to 9999", in: encoder)
      }
      try (formatter?.string(from: date) ?? standard).encode(to: encoder)
    }
  }

  /// Skips a byte-order mark, and lets an empty body stand for an optional or a type with no fields.
  package static func decode<Value: Decodable>(
    _ type: Value.Type, from data: Data, using decoder: any JSONBodyDecoder = plainDecoder,
    explainsFailure: Bool = true
  ) throws -> Value {
    let unmarked =
      data.first == 0xEF && data.starts(with: [0xEF, 0xBB, 0xBF]) ? Data(data.dropFirst(3)) : data
    let json = Charset.ofResponse.flatMap { Charset.utf8(ofJSON: unmarked, in: $0) } ?? unmarked
    if json.withUnsafeBytes({ $0.allSatisfy { $0.isBlank || $0 == "\r" || $0 == "\n" } }) {
      return try emptyValue(of: type, using: decoder)
    }
    let isWatched =
      explainsFailure && json.count >= MisfitNumber.largeSize
      && Swift.type(of: decoder) == JSONDecoder.self
    do {
      return try isWatched
        ? MisfitNumber.watch(decoding: type, from: json, using: decoder) : decoder.decode(type, from: json)
    } catch let number as MisfitNumber {
      throw number.locate(decoding: type, from: json, using: decoder)
    } catch let error as DecodingError {
      guard explainsFailure else { throw error }
      throw JSONDiagnosis.refine(error, decoding: type, from: json, using: decoder, wasWatched: isWatched)
    } catch  where !(decoder is JSONDecoder) {
      // Through Foundation's decoder, any other error comes from the user's own type, and reaches the caller as it is.
      throw JSONDiagnosis.finding("the decoder threw \(Swift.type(of: error))", at: [], cause: error)
    }
  }

  /// Kept apart, as its types would be looked up for every body.
  @inline(never) private static func emptyValue<Value: Decodable>(
    of type: Value.Type, using decoder: any JSONBodyDecoder
  ) throws -> Value {
    if let optional = type as? any ExpressibleByNilLiteral.Type,
      let none = optional.init(nilLiteral: ()) as? Value
    {
      return none
    }
    if let value = try? decoder.decode(type, from: Data("{}".utf8)) {
      let mirror = Mirror(reflecting: value)
      if mirror.children.isEmpty && [.struct, .class].contains(mirror.displayStyle) { return value }
    }
    throw Rejection(
      problem: .emptyBody,
      message: "the body was empty, but \(type) is required. Ask for an optional if it may be empty.")
  }

  /// The same for a part of a connection's traffic, whose mismatch is `invalidResponse`.
  package static func decode<Value: Decodable>(
    _ type: Value.Type, from data: Data, using decoder: any JSONBodyDecoder, named what: String
  ) throws -> Value {
    do {
      return try decode(type, from: data, using: decoder)
    } catch let error as DecodingError {
      throw TransportError(
        kind: .invalidResponse, message: "cannot decode \(what) as \(type): \(explain(error))",
        causedBy: error)
    } catch is Rejection {
      throw TransportError(kind: .invalidResponse, message: "cannot decode \(what) as \(type): it is empty")
    }
  }

  package static func encode(_ value: some Encodable, using encoder: any JSONBodyEncoder)
    throws(TransportError)
    -> Data
  {
    do {
      return try encoder.encode(value)
    } catch let error as Unencodable {
      throw .invalidRequest("the JSON body has \(error.what) at \(keyPath(error.path))")
    } catch EncodingError.invalidValue(let value, let context) {
      let what =
        value is any FloatingPoint ? "the number \(value), which JSON cannot hold," : "an invalid value"
      throw .invalidRequest("the JSON body has \(what) at \(keyPath(context.codingPath))")
    } catch {
      throw TransportError(
        kind: .invalidRequest, message: "the JSON body could not be encoded", causedBy: error
      )
      .sent(false)
    }
  }

  /// Says where decoding failed, and quotes no value, as Foundation's own text may.
  package static func explain(_ error: DecodingError) -> String {
    switch error {
    case .keyNotFound(let key, let context): return "\(keyPath(context.codingPath + [key])) is missing"
    case .valueNotFound(let type, let context):
      return "expected \(type) at \(keyPath(context.codingPath)), found null"
    case .typeMismatch(let type, let context): return "expected \(type) at \(keyPath(context.codingPath))"
    case .dataCorrupted(let context):
      guard context.underlyingError is JSONDiagnosis.Finding else {
        return "the value at \(keyPath(context.codingPath)) is not valid"
      }
      return (context.codingPath.isEmpty ? "" : "at \(keyPath(context.codingPath)), ")
        + context.debugDescription
    @unknown default: return "it does not have the expected shape"
    }
  }

  private static func keyPath(_ keys: [any CodingKey]) -> String {
    let path = keys.map { key in key.intValue.map { "[\($0)]" } ?? "." + key.stringValue.printable(limit: 80)
    }.joined()
    return path.isEmpty ? "the top level" : String(path.drop { $0 == "." }).printable
  }
}

struct Unencodable: Error {
  let what: String
  let path: [any CodingKey]

  init(_ what: String, in encoder: any Encoder) {
    self.what = what
    path = encoder.codingPath
  }
}
