/// Finds the first place where text is not JSON (RFC 8259), and says why. It quotes none of the text.
package struct JSONSyntax {
  package struct Fault: Error, Equatable {
    package let offset: Int
    package let cause: String
  }

  private let bytes: [UInt8]
  private var index: Int = 0
  /// The closing bracket of each open container.
  private var closers: [UInt8] = []

  package static func firstFault(in bytes: [UInt8]) -> Fault? {
    var syntax = JSONSyntax(bytes: bytes)
    do {
      try syntax.readDocument()
      return nil
    } catch {
      return error
    }
  }

  /// Such as "line 2, column 7: a comment".
  static func describeFirstFault(in bytes: [UInt8]) -> String? {
    guard let fault = firstFault(in: bytes) else { return nil }
    let before = bytes[..<fault.offset]
    let lineStart = before.lastIndex { $0 == "\n" }.map { $0 + 1 } ?? 0
    let column = before[lineStart...].count { !UTF8.isContinuation($0) } + 1
    return "line \(before.count { $0 == "\n" } + 1), column \(column) (byte \(fault.offset)): \(fault.cause)"
  }

  private init(bytes: [UInt8]) { self.bytes = bytes }

  private var current: UInt8? { index < bytes.count ? bytes[index] : nil }

  private mutating func readDocument() throws(Fault) {
    repeat {
      guard try readValueOrOpen() else { continue }
      while let closer = closers.last, skip(closer) { closers.removeLast() }
      guard let closer = closers.last else { break }
      guard skip(UInt8(ascii: ",")) else { throw unexpected("a comma or a closing bracket is missing") }
      skipBlanks()
      guard current != closer else { throw fault("a trailing comma") }
      if closer == "}" { try readKey() }
    } while true
    skipBlanks()
    guard let byte = current else { return }
    throw unexpected(
      byte == "{" || byte == "["
        ? "a second value follows the first. Read such a body as a stream, with jsonLines"
        : "other text follows the value")
  }

  /// Returns false if it has opened a container that is not empty.
  private mutating func readValueOrOpen() throws(Fault) -> Bool {
    for (opener, closer) in [("[", "]"), ("{", "}")] as [(Unicode.Scalar, Unicode.Scalar)]
    where skip(UInt8(ascii: opener)) {
      if skip(UInt8(ascii: closer)) { return true }
      closers.append(UInt8(ascii: closer))
      if closer == "}" { try readKey() }
      return false
    }
    if current == UInt8(ascii: "\"") {
      try readString()
    } else if ["NaN", "Infinity", "-Infinity", "-NaN"].contains(where: {
      bytes[index...].starts(with: $0.utf8)
    }) {
      throw fault("NaN or Infinity, which JSON cannot hold")
    } else if current?.isDigit == true || current == UInt8(ascii: "-") {
      try readNumber()
    } else if let word = ["true", "false", "null"].first(where: { bytes[index...].starts(with: $0.utf8) }) {
      index += word.utf8.count
    } else if closers.isEmpty {
      throw unexpected(
        (current == UInt8(ascii: "<") ? "it is HTML or XML" : "it is plain text")
          + ". Read it as text, with Endpoint<String> or a String result")
    } else {
      throw unexpected("a value is missing, or is a word without quotes")
    }
    return true
  }

  private mutating func readKey() throws(Fault) {
    skipBlanks()
    guard current == UInt8(ascii: "\"") else { throw unexpected("a key without double quotes") }
    try readString()
    guard skip(UInt8(ascii: ":")) else { throw unexpected("a colon is missing") }
  }

  private mutating func readNumber() throws(Fault) {
    let start = index
    _ = take("-")
    let digits = takeDigits()
    guard digits < 2 || bytes[index - digits] != "0" else {
      throw Fault(offset: start, cause: "a number with a leading zero")
    }
    var isWhole = digits > 0
    if isWhole && take(".") { isWhole = takeDigits() > 0 }
    if isWhole && take("eE") {
      _ = take("+-")
      isWhole = takeDigits() > 0
    }
    guard isWhole else { throw unexpected("a malformed number") }
  }

  private mutating func readString() throws(Fault) {
    index += 1
    let start = index
    var isASCII = true
    while !take("\"") {
      guard let byte = current else { throw unexpected("") }
      guard byte >= 0x20 else { throw fault("a line break or control character inside a string") }
      isASCII = isASCII && byte < 0x80
      if byte == "\\" { try readEscape() } else { index += 1 }
    }
    let end = isASCII ? index : start + Charset.validLength(ofUTF8: bytes[start..<index])
    guard end == index else {
      throw Fault(
        offset: end, cause: "a byte that is not UTF-8, and the Content-Type names no charset that has it")
    }
  }

  private mutating func readEscape() throws(Fault) {
    let start = index
    guard let unit = takeCodeUnit() else {
      index += 1
      guard take("\"\\/bfnrt") else {
        throw current == nil ? unexpected("") : Fault(offset: start, cause: "an invalid escape")
      }
      return
    }
    guard UTF16.isSurrogate(unit) else { return }
    guard UTF16.isLeadSurrogate(unit), let next = takeCodeUnit(), UTF16.isTrailSurrogate(next) else {
      throw Fault(offset: start, cause: "an escape for a lone surrogate, which is half of a character")
    }
  }

  private mutating func takeCodeUnit() -> UInt16? {
    let digits = bytes[index...].dropFirst(2).prefix(4).compactMap(\.hexValue)
    guard bytes[index...].starts(with: "\\u".utf8), digits.count == 4 else { return nil }
    index += 6
    return digits.reduce(0) { $0 << 4 | UInt16($1) }
  }

  private mutating func takeDigits() -> Int {
    let count = bytes[index...].prefix(while: \.isDigit).count
    index += count
    return count
  }

  private mutating func take(_ choices: StaticString) -> Bool {
    guard let byte = current, choices.withUTF8Buffer({ $0.contains(byte) }) else { return false }
    index += 1
    return true
  }

  private mutating func skipBlanks() { while take(" \t\r\n") {} }

  /// Skips blanks, and then `byte` if it is next.
  private mutating func skip(_ byte: UInt8) -> Bool {
    skipBlanks()
    guard current == byte else { return false }
    index += 1
    return true
  }

  private func fault(_ cause: String) -> Fault { Fault(offset: index, cause: cause) }

  /// Names what stands here, if that is a well-known mistake.
  private func unexpected(_ otherwise: String) -> Fault {
    guard let byte = current else { return fault("the text ends too soon") }
    if ["//", "/*"].contains(where: { bytes[index...].starts(with: $0.utf8) }) { return fault("a comment") }
    return fault(byte == "'" ? "single quotes" : otherwise)
  }
}
