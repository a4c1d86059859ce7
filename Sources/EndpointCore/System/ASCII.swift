import Glibc

extension UInt8 {
  @inlinable package var asciiLowercased: UInt8 { self &- 65 < 26 ? self | 0x20 : self }
  @inlinable package var isDigit: Bool { self &- 48 < 10 }
  @inlinable package var isLetter: Bool { (self | 0x20) &- 97 < 26 }
  @inlinable package var isBlank: Bool { self == 0x20 || self == 0x09 }
  @inlinable package var isControl: Bool { self < 0x20 || self == 0x7F }

  /// Whether the byte may be in a method or a header's name (RFC 9110 §5.6.2).
  package var isTokenByte: Bool {
    isLetter || isDigit || self == 0x2D || "!#$%&'*+.^_`|~".utf8.contains(self)
  }

  package var hexValue: UInt8? {
    if isDigit { return self - 48 }
    return (97...102).contains(asciiLowercased) ? asciiLowercased - 87 : nil
  }

  /// Lets parsers write `byte == ":"`.
  @inlinable package static func == (byte: UInt8, character: Unicode.Scalar) -> Bool {
    UInt32(byte) == character.value
  }

  @inlinable package static func != (byte: UInt8, character: Unicode.Scalar) -> Bool {
    UInt32(byte) != character.value
  }
}

extension Collection<UInt8> {
  @inlinable package func equalsIgnoringCase(_ other: some Collection<UInt8>) -> Bool {
    count == other.count && elementsEqual(other) { $0.asciiLowercased == $1.asciiLowercased }
  }

  /// The value of a run of decimal digits: no sign, no blanks, no overflow.
  @inlinable package var decimalValue: Int64? {
    var value: Int64 = 0
    for byte in self {
      guard byte.isDigit, value <= (Int64.max - 9) / 10 else { return nil }
      value = value * 10 + Int64(byte - 48)
    }
    return isEmpty ? nil : value
  }
}

extension BidirectionalCollection<UInt8> {
  @inlinable package var trimmingBlanks: SubSequence {
    var rest = drop { $0.isBlank }
    while rest.last?.isBlank == true { rest = rest.dropLast() }
    return rest
  }
}

extension UnsafeBufferPointer<UInt8> {
  package func nextIndex(of byte: UInt8, from start: Int) -> Int? {
    guard let base = baseAddress, start < count, let found = memchr(base + start, Int32(byte), count - start)
    else { return nil }
    return UnsafeRawPointer(base).distance(to: found)
  }
}

extension String {
  /// Reads the UTF-8 without making the string mutable at the call site.
  @inlinable package func withBytes<Value>(_ body: (UnsafeBufferPointer<UInt8>) throws -> Value) rethrows
    -> Value
  {
    var text = self
    return try text.withUTF8(body)
  }

  @inlinable package init(bytes: some Collection<UInt8>) {
    self.init(decoding: bytes, as: UTF8.self)
  }

  package func equalsIgnoringCase(_ other: String) -> Bool {
    utf8.count == other.utf8.count && withBytes { bytes in other.withBytes { bytes.equalsIgnoringCase($0) } }
  }

  package var isToken: Bool { !isEmpty && withBytes { $0.allSatisfy(\.isTokenByte) } }

  /// Text from outside, made safe for one line of a log: shortened, with control characters spelled out.
  package var printable: String { printable(limit: 300) }

  /// The same for the path of a TLS file, where people put the PEM text itself by mistake, whole or damaged.
  package var printablePath: String {
    let shortestKey = 40
    let hasBase64 = utf8.split { !$0.isLetter && !$0.isDigit && $0 != "+" && $0 != "/" }.contains { run in
      let capitals = run.count { $0 != $0.asciiLowercased }
      return run.count >= shortestKey && capitals > run.count / 5
        && run.count(where: { $0 == "/" }) < run.count / 8
    }
    return contains("-----BEGIN") || hasBase64 ? "(PEM text in place of a path)" : printable
  }

  package func printable(limit: Int) -> String {
    var result = ""
    for scalar in unicodeScalars.prefix(limit) {
      switch scalar.properties.generalCategory {
      case .control, .format, .lineSeparator, .paragraphSeparator: result += scalar.escaped(asASCII: true)
      default: result.unicodeScalars.append(scalar)
      }
    }
    return unicodeScalars.dropFirst(limit).isEmpty ? result : result + "…"
  }
}

extension String {
  /// Without the blanks, line breaks and byte-order mark that come along from a file or a terminal.
  package var trimmingPasteMarks: String { trimmingEnds { $0.properties.isWhitespace || $0 == "\u{FEFF}" } }

  /// The same for a password, whose spaces may be meant.
  package var trimmingLineBreaks: String { trimmingEnds { $0 == "\r" || $0 == "\n" || $0 == "\u{FEFF}" } }

  /// A variable's value. Docker's env files keep the quotes that a shell would remove.
  package var unquoted: String {
    let text = trimmingPasteMarks
    let isQuoted = text.count > 1 && text.first == text.last && (text.first == "\"" || text.first == "'")
    return isQuoted ? String(text.dropFirst().dropLast()).trimmingPasteMarks : text
  }

  /// A bearer token as people paste it, perhaps with its scheme.
  package var bareToken: String {
    let text = trimmingPasteMarks
    return text.utf8.prefix(7).equalsIgnoringCase("Bearer ".utf8)
      ? String(bytes: text.utf8.dropFirst(7)).trimmingPasteMarks : text
  }

  private func trimmingEnds(where isDropped: (Unicode.Scalar) -> Bool) -> String {
    // Printable ASCII at both ends is by far the most usual.
    if (0x21..<0x7F).contains(utf8.first ?? 0) && (0x21..<0x7F).contains(utf8.last ?? 0) { return self }
    var rest = unicodeScalars.drop(while: isDropped)
    while rest.last.map(isDropped) == true { rest.removeLast() }
    return String(rest)
  }
}

extension String {
  /// A name without what its spellings differ in: `maxBodyBytes`, `MAX_BODY_BYTES` and `max-body-bytes` are one.
  package var foldedName: String {
    String(bytes: utf8.filter { !"_-./ ".utf8.contains($0) }.map(\.asciiLowercased))
  }
}
