import Foundation

/// Finds out what `JSONDecoder` means by "not valid JSON", which it also says of a number that does not fit
/// its type and of deep nesting, with no key path. It runs only after a failure.
struct JSONDiagnosis {
  private static let maxDepth: Int = 512
  /// The search decodes the text some twenty times.
  private static let maxSearchedSize: Int = 1 << 20
  private let bytes: [UInt8]
  private var numbers: [Range<Int>] = []
  private var deepest: Int = 0

  static func refine<Value: Decodable>(
    _ error: DecodingError, decoding type: Value.Type, from data: Data, using decoder: JSONDecoder
  ) -> DecodingError {
    guard isVague(error) else { return error }
    let diagnosis = JSONDiagnosis(Array(data))
    if diagnosis.deepest >= maxDepth { return finding("the JSON is nested \(maxDepth) deep or more", at: []) }
    if let fault = JSONSyntax.describeFirstFault(in: diagnosis.bytes) {
      return finding("it is not valid JSON at " + fault, at: [])
    }
    guard data.count <= maxSearchedSize else { return finding("a number does not fit its type", at: []) }
    func failure(_ data: Data) -> DecodingError? {
      do { _ = try decoder.decode(type, from: data) } catch { return error as? DecodingError }
      return nil
    }
    // Numbers outside the suspects become 1, until the one is left that brings the error back.
    var suspects = diagnosis.numbers.indices
    while suspects.count > 1 {
      let half = suspects.prefix(suspects.count / 2)
      suspects =
        failure(diagnosis.text { half.contains($0) ? nil : "1" }).map(isVague) == true
        ? half : half.upperBound..<suspects.upperBound
    }
    guard !suspects.isEmpty,
      case .typeMismatch(let wanted, let context)? = failure(
        diagnosis.text { suspects.contains($0) ? "true" : "1" })
    else {
      return finding(
        "a number does not fit its type, or a string holds a character that JSONDecoder refuses", at: [])
    }
    return finding("the number does not fit \(wanted)", at: context.codingPath)
  }

  private init(_ bytes: [UInt8]) {
    self.bytes = bytes
    var (index, depth, isInString) = (0, 0, false)
    while index < bytes.count {
      let byte = bytes[index]
      var length = 1
      if isInString {
        (isInString, length) = (byte != "\"", byte == "\\" ? 2 : 1)
      } else if byte.isDigit || byte == "-" {
        length = bytes[index...].prefix { $0.isDigit || "+-.eE".utf8.contains($0) }.count
        if bytes.count <= Self.maxSearchedSize { numbers.append(index..<(index + length)) }
      } else {
        isInString = byte == "\""
        depth += byte == "[" || byte == "{" ? 1 : byte == "]" || byte == "}" ? -1 : 0
        deepest = max(deepest, depth)
      }
      index += length
    }
  }

  private func text(replacingNumber replacement: (Int) -> String?) -> Data {
    var (result, copied) = ([UInt8](), 0)
    for (index, range) in numbers.enumerated() {
      guard let text = replacement(index) else { continue }
      result += bytes[copied..<range.lowerBound] + text.utf8
      copied = range.upperBound
    }
    return Data(result + bytes[copied...])
  }

  private static func isVague(_ error: DecodingError) -> Bool {
    guard case .dataCorrupted(let context) = error else { return false }
    return context.codingPath.isEmpty && context.debugDescription.contains("not valid JSON")
  }

  /// An error whose text is ours, and so is safe to show.
  static func finding(_ text: String, at path: [any CodingKey]) -> DecodingError {
    .dataCorrupted(
      DecodingError.Context(codingPath: path, debugDescription: text, underlyingError: Finding()))
  }

  struct Finding: Error {}
}
