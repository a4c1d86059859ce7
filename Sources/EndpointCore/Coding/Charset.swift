import Foundation

/// The encoding that a response's `Content-Type` names for its text.
package struct Charset: Equatable, Sendable {
  /// That of the response whose body is being parsed. The released `parse` and `unpack` have no argument for it.
  @TaskLocal package static var ofResponse: Charset?

  /// The characters of windows-1252 from 0x80 to 0x9F. Text that claims Latin-1 and has those bytes means these.
  private static let windowsRange: [Unicode.Scalar] = Array(
    "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ".unicodeScalars)
  /// Names that iconv lacks, or that in practice stand for a superset.
  private static let aliases: [String: String] = [
    "shift_jis": "cp932", "shift-jis": "cp932", "sjis": "cp932", "x-sjis": "cp932", "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc-kr": "cp949", "ks_c_5601-1987": "cp949", "unicode": "utf-16", "utf16": "utf-16",
  ]
  private static let latinNames: Set<String> = [
    "iso-8859-1", "iso8859-1", "iso_8859-1", "latin1", "latin-1", "windows-1252", "cp1252",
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

  private init(named name: String) { self.name = name }

  /// A body as text. A byte-order mark counts first, then the charset, and then UTF-8. No byte is ever replaced.
  package static func text(of data: Data, in stated: Charset?) throws -> String {
    let (marked, body) = takingMark(from: data)
    let charset = body.count < data.count ? marked : stated
    if let text = try charset?.decode(body) { return text }
    if let text = String(validating: body, as: UTF8.self) { return text }
    throw failure(
      charset.map { "the text's charset, \($0.name.printable(limit: 40)), is unknown here" }
        ?? "the body is not UTF-8 at byte \(data.count - body.count + validLength(ofUTF8: body)), and names no other charset"
    )
  }

  /// JSON is UTF-8 (RFC 8259 §8.1), and a wrong label on it is common. So this is nil for valid UTF-8,
  /// and for bytes that the charset does not fit.
  static func utf8(ofJSON data: Data, in stated: Charset?) -> Data? {
    let hasZeros = data.count.isMultiple(of: 2) && data.prefix(2).contains(0)
    guard let text = try? text(of: data, in: hasZeros && stated == nil ? Charset(named: "utf-16") : stated)
    else { return nil }
    let isMislabelled = !hasZeros && !data.contains(0x1B) && String(validating: data, as: UTF8.self) != nil
    return isMislabelled ? nil : Data(text.utf8)
  }

  /// How many bytes at the start are whole characters.
  static func validLength(ofUTF8 bytes: some Sequence<UInt8>) -> Int {
    var iterator = bytes.makeIterator()
    var parser = Unicode.UTF8.ForwardParser()
    var count = 0
    while case .valid(let scalar) = parser.parseScalar(from: &iterator) { count += scalar.count }
    return count
  }

  private static func takingMark(from data: Data) -> (Charset?, Data) {
    let marks: [([UInt8], String?)] = [
      ([0xEF, 0xBB, 0xBF], nil), ([0xFF, 0xFE, 0, 0], "utf-32le"), ([0, 0, 0xFE, 0xFF], "utf-32be"),
      ([0xFF, 0xFE], "utf-16le"), ([0xFE, 0xFF], "utf-16be"),
    ]
    guard let (mark, name) = marks.first(where: { data.starts(with: $0.0) }) else { return (nil, data) }
    return (name.map(Charset.init(named:)), data.dropFirst(mark.count))
  }

  /// Nil if the system does not know this charset.
  private func decode(_ data: Data) throws -> String? {
    if Self.latinNames.contains(name) {
      return String(
        String.UnicodeScalarView(
          data.lazy.map {
            (0x80..<0xA0).contains($0) ? Self.windowsRange[Int($0 - 0x80)] : Unicode.Scalar($0)
          }))
    }
    var source = Self.aliases[name] ?? name
    if source == "utf-16" || source == "utf-32" { source += data.first == 0 ? "be" : "le" }
    // A slash would pass options to iconv.
    guard source.isToken, let converter = iconv_open("UTF-8", source), Int(bitPattern: converter) != -1 else {
      return nil
    }
    defer { iconv_close(converter) }
    return String(bytes: try convert(data, by: converter))
  }

  private func convert(_ data: Data, by converter: iconv_t) throws -> [UInt8] {
    var input = data.map { CChar(truncatingIfNeeded: $0) }
    var block = [CChar](repeating: 0, count: 16 << 10)
    var output: [UInt8] = []
    try input.withUnsafeMutableBufferPointer { input in
      var next = input.baseAddress
      var left = input.count
      // Some converters hold a character back until they are told that no accent follows.
      var isFlushed = false
      while !isFlushed {
        try block.withUnsafeMutableBufferPointer { block in
          var target = block.baseAddress
          var room = block.count
          isFlushed = left == 0
          let result =
            isFlushed
            ? iconv(converter, nil, nil, &target, &room) : iconv(converter, &next, &left, &target, &room)
          guard result != -1 || errno == E2BIG else {
            throw Self.failure("the body is not \(name) at byte \(data.count - left)")
          }
          output += UnsafeRawBufferPointer(block).dropLast(room)
        }
      }
    }
    return output
  }

  private static func failure(_ cause: String) -> Rejection {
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
