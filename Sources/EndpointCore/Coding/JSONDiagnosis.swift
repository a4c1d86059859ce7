import Foundation

/// Finds out what `JSONDecoder` means by "not valid JSON", which it also says of a number that does not fit its type.
///
/// On Linux that error has no place, so `JSONSerialization` is asked for one. It runs only after a failure.
enum JSONDiagnosis {
  /// `wasWatched` says that a `MisfitNumber` would have been thrown already.
  static func refine<Value: Decodable>(
    _ error: DecodingError, decoding type: Value.Type, from data: Data, using decoder: any JSONBodyDecoder,
    wasWatched: Bool
  ) -> DecodingError {
    guard isVague(error) else { return error }
    do { if !wasWatched { _ = try MisfitNumber.watch(decoding: type, from: data, using: decoder) } } catch {
      if let number = error as? MisfitNumber {
        return number.locate(decoding: type, from: data, using: decoder)
      }
    }
    return finding(
      syntaxFault(in: data).map { "it is not valid JSON" + $0 }
        ?? "a number does not fit its type, or a string holds a character that JSONDecoder refuses", at: [])
  }

  /// Such as " at line 2, column 7: invalid value". Only Foundation's opening words are kept, so no value is quoted.
  private static func syntaxFault(in data: Data) -> String? {
    let message: String
    do {
      _ = try JSONSerialization.jsonObject(with: data, options: .fragmentsAllowed)
      return nil
    } catch {
      message = (error as NSError).userInfo[NSDebugDescriptionErrorKey] as? String ?? ""
    }
    guard !message.contains("not representable") else { return nil }
    let cause =
      message.prefixMatch(of: /(UTF-8|[A-Za-z -])+/)?.0.replacing(#/ around.*/#, with: "").lowercased()
      .trimmingPasteMarks ?? ""
    guard let offset = message.firstMatch(of: /character (\d+)/).flatMap({ Int($0.1) }) else {
      return ": " + cause
    }
    let lines = data.prefix(offset).split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
    let column = 1 + (lines.last?.count { !UTF8.isContinuation($0) } ?? 0)
    return " at line \(lines.count), column \(column): \(cause)\(advice(on: data, at: offset))"
  }

  /// For a body that is meant to be read another way.
  private static func advice(on data: Data, at offset: Int) -> String {
    let before = data.prefix(offset).lazy.filter { $0 > 0x20 }
    guard let first = before.first, "{[\"".utf8.contains(first) else {
      return ". Read other text with Endpoint<String> or a String result"
    }
    let isSecondValue = before.last.map("}]".utf8.contains) == true && data.dropFirst(offset).first == first
    return isSecondValue ? ". Read a body of several values as a stream, with jsonLines" : ""
  }

  private static func isVague(_ error: DecodingError) -> Bool {
    guard case .dataCorrupted(let context) = error else { return false }
    return context.codingPath.isEmpty && context.debugDescription.contains("not valid JSON")
  }

  /// An error whose text is ours, and so is safe to show.
  static func finding(_ text: String, at path: [any CodingKey], cause: (any Error)? = nil) -> DecodingError {
    .dataCorrupted(
      DecodingError.Context(codingPath: path, debugDescription: text, underlyingError: Finding(cause: cause)))
  }

  /// What a decoder of the user's own threw, if the error only stands for that.
  static func original(_ error: any Error) -> any Error {
    guard case DecodingError.dataCorrupted(let context) = error else { return error }
    return (context.underlyingError as? Finding)?.cause ?? error
  }

  struct Finding: Error {
    let cause: (any Error)?
  }
}
