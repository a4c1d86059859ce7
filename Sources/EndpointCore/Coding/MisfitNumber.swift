import Foundation

/// A number that does not fit the type that it is decoded as. `JSONDecoder` drops its text, and never has its place.
struct MisfitNumber: Error {
  /// Gets the error before `JSONDecoder` does.
  private struct Watched<Value: Decodable>: Decodable {
    let value: Value

    init(from decoder: any Decoder) throws {
      do { value = try decoder.singleValueContainer().decode(Value.self) } catch {
        throw MisfitNumber(error) ?? error
      }
    }
  }

  /// From this size on, a body is not decoded again only to learn more about its failure.
  static let largeSize: Int = 64 << 10
  /// Telling equal numbers apart decodes the text up to twenty times.
  private static let maxSearchedSize: Int = 1 << 20

  private let text: String

  private init?(_ error: any Error) {
    guard let (name, details) = Mirror(reflecting: error).children.first,
      name == "numberIsNotRepresentableInSwift",
      let text = Mirror(reflecting: details).children.first?.value as? String
    else { return nil }
    self.text = text
  }

  /// Decodes as usual, but throws this error where it applies.
  @inline(never) static func watch<Value: Decodable>(
    decoding type: Value.Type, from data: Data, using decoder: any JSONBodyDecoder
  ) throws -> Value {
    try decoder.decode(Watched<Value>.self, from: data).value
  }

  func locate<Value: Decodable>(
    decoding type: Value.Type, from data: Data, using decoder: any JSONBodyDecoder
  ) -> DecodingError {
    let (places, firstPath) = data.withUnsafeBytes(occurrences)
    if places.count == 1 && data.count >= Self.largeSize {
      return JSONDiagnosis.finding("the number does not fit its type", at: firstPath)
    }
    func failure(replacing replacement: (Int) -> String?) -> (any Error)? {
      var (changed, copied) = (Data(), data.startIndex)
      for (index, place) in places.enumerated() {
        guard let other = replacement(index) else { continue }
        changed += data[copied..<(data.startIndex + place.lowerBound)] + other.utf8
        copied = data.startIndex + place.upperBound
      }
      do { _ = try Self.watch(decoding: type, from: changed + data[copied...], using: decoder) } catch {
        return error
      }
      return nil
    }
    // Those outside the suspects become 1, until the one is left that brings the error back.
    var suspects = data.count <= Self.maxSearchedSize ? places.indices : 0..<0
    while suspects.count > 1 {
      let half = suspects.prefix(suspects.count / 2)
      let isInHalf = (failure { half.contains($0) ? nil : "1" } as? MisfitNumber)?.text == text
      suspects = isInHalf ? half : half.upperBound..<suspects.upperBound
    }
    guard !suspects.isEmpty,
      case DecodingError.typeMismatch(let wanted, let context)? = failure(replacing: {
        suspects.contains($0) ? "true" : "1"
      })
    else { return JSONDiagnosis.finding("a number does not fit its type", at: []) }
    return JSONDiagnosis.finding("the number does not fit \(wanted)", at: context.codingPath)
  }

  /// Where the number stands in valid JSON, and the way to the first such place.
  private func occurrences(in bytes: UnsafeRawBufferPointer) -> (
    places: [Range<Int>], firstPath: [any CodingKey]
  ) {
    var (places, firstPath) = ([Range<Int>](), [any CodingKey]())
    // In an object, the last string before a colon is the key.
    var levels: [(isArray: Bool, index: Int, key: Range<Int>)] = []
    var (position, string) = (0, 0..<0)
    let wanted = Array(text.utf8)
    while position < bytes.count {
      let start = position
      position += 1
      switch Unicode.Scalar(bytes[start]) {
      case "\"":
        while position < bytes.count && bytes[position] != "\"" {
          position += bytes[position] == "\\" ? 2 : 1
        }
        position = min(position + 1, bytes.count)
        string = start..<position
      case "[", "{": levels.append((bytes[start] == "[", 0, 0..<0))
      case "]", "}": _ = levels.popLast()
      case "," where !levels.isEmpty: levels[levels.count - 1].index += 1
      case ":" where !levels.isEmpty: levels[levels.count - 1].key = string
      case "-", "0"..."9":
        while position < bytes.count && Self.continuesNumber(bytes[position]) { position += 1 }
        guard position - start == wanted.count, bytes[start..<position].elementsEqual(wanted) else {
          continue
        }
        places.append(start..<position)
        guard places.count == 1 else { continue }
        firstPath = levels.map {
          $0.isArray
            ? AnyKey(intValue: $0.index)
            : AnyKey(stringValue: (try? JSONDecoder().decode(String.self, from: Data(bytes[$0.key]))) ?? "")
        }
      default: break
      }
    }
    return (places, firstPath)
  }

  private static func continuesNumber(_ byte: UInt8) -> Bool {
    byte.isDigit || byte.isLetter || byte == "." || byte == "+" || byte == "-"
  }
}
