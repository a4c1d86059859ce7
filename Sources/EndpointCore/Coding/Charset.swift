import Foundation

/// The encoding that a response's `Content-Type` names for its text.
package struct Charset: Equatable, Sendable {
  /// That of the response whose body is being parsed. The released `parse` and `unpack` have no argument for it.
  @TaskLocal package static var ofResponse: Charset?

  private static let marks: [(bytes: [UInt8], name: String?)] = [
    ([0xEF, 0xBB, 0xBF], nil), ([0xFF, 0xFE, 0, 0], "utf-32le"), ([0, 0, 0xFE, 0xFF], "utf-32be"),
    ([0xFF, 0xFE], "utf-16le"), ([0xFE, 0xFF], "utf-16be"),
  ]

  /// In lower case.
  package let name: String

  /// Nil if it names none, UTF-8, or ASCII, which is a part of UTF-8.
  package init?(contentType: String) {
    let parameters = contentType.utf8.split { $0 == ";" || $0 == "," }.map {
      $0.split { $0 == "=" }.map { Array($0).trimmingBlanks }
    }
    guard
      let value = parameters.first(where: { $0.count > 1 && $0[0].equalsIgnoringCase("charset".utf8) })?[1]
    else { return nil }
    name = String(bytes: value.filter { $0 != "\"" && $0 != "'" }.map(\.asciiLowercased))
    guard !["", "utf-8", "utf8", "us-ascii", "ascii"].contains(name) else { return nil }
  }

  init(named name: String) { self.name = name }

  /// A body as text. A byte-order mark counts first, then the charset, and then UTF-8. No byte is ever replaced.
  package static func text(of data: Data, in stated: Charset?) throws -> String {
    let (charset, body) = takingMark(from: data, orElse: stated)
    if let converter = charset.flatMap({ TextConverter(from: $0, firstByte: body.first) }) {
      var bytes: [UInt8] = []
      try converter.convert(body, isLast: true, into: &bytes)
      return String(bytes: bytes)
    }
    if let text = String(validating: body, as: UTF8.self) { return text }
    throw failure(
      charset.map { "the text's charset, \($0.name.printable(limit: 40)), is unknown here" }
        ?? "the body is not UTF-8 at byte \(data.count - body.count + validLength(ofUTF8: body)), and names no other charset"
    )
  }

  /// JSON is UTF-8 (RFC 8259 §8.1), and a wrong label on it is common. So this is nil for valid UTF-8,
  /// and for bytes that the charset does not fit.
  static func utf8(ofJSON data: Data, in stated: Charset?) -> Data? {
    guard String(validating: data, as: UTF8.self) == nil else { return nil }
    return (try? text(of: data, in: stated)).map { Data($0.utf8) }
  }

  /// How many bytes at the start are whole characters.
  static func validLength(ofUTF8 bytes: some Sequence<UInt8>) -> Int {
    var iterator = bytes.makeIterator()
    var parser = Unicode.UTF8.ForwardParser()
    var count = 0
    while case .valid(let scalar) = parser.parseScalar(from: &iterator) { count += scalar.count }
    return count
  }

  /// The charset of a body that starts so, and the body without its byte-order mark.
  static func takingMark(from data: Data, orElse stated: Charset?) -> (Charset?, Data) {
    guard let (mark, name) = marks.first(where: { data.starts(with: $0.bytes) }) else {
      return (stated, data)
    }
    return (name.map(Charset.init(named:)), data.dropFirst(mark.count))
  }

  /// Whether more bytes could make these a mark, or another one.
  static func isStartOfMark(_ data: Data) -> Bool {
    marks.contains { $0.bytes.count > data.count && $0.bytes.starts(with: data) }
  }

  static func failure(_ cause: String) -> Rejection {
    Rejection(problem: .decoding, message: cause + ". Ask for Data to get its bytes.")
  }
}

extension HeaderFields {
  package var charset: Charset? {
    hasLine("Content-Type", exactly: MediaType.json)
      ? nil : self["Content-Type"].flatMap(Charset.init(contentType:))
  }

  /// Runs a parser of the body that has these headers.
  package func providingCharset<Value>(to parse: () throws -> Value) rethrows -> Value {
    guard let charset else { return try parse() }
    return try Charset.$ofResponse.withValue(charset, operation: parse)
  }
}
