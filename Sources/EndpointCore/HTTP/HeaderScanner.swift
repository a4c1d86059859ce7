/// Reads a header's list of tokens, parameters and quoted strings (RFC 9110 §5.6).
package struct HeaderScanner {
  private(set) var rest: ArraySlice<UInt8>

  package init(_ text: String) { rest = Array(text.utf8)[...] }

  /// Whether a list's item ends here.
  package var isAtItemEnd: Bool { rest.isEmpty || rest.first == UInt8(ascii: ",") }

  package mutating func skipBlanks() { rest = rest.drop(while: \.isBlank) }

  /// Moves to the start of the next item, and returns whether there is one.
  package mutating func skipSeparators() -> Bool {
    rest = rest.drop { $0.isBlank || $0 == "," }
    return !rest.isEmpty
  }

  /// Drops the rest of an item. A comma in a quoted string does not end it.
  package mutating func skipItem() {
    while !isAtItemEnd { if quotedString() == nil { rest.removeFirst() } }
  }

  package mutating func skip(_ character: Unicode.Scalar) -> Bool {
    guard let byte = rest.first, byte == character else { return false }
    rest.removeFirst()
    return true
  }

  package mutating func take(while isPart: (UInt8) -> Bool) -> String {
    let part = rest.prefix(while: isPart)
    rest = rest[part.endIndex...]
    return String(bytes: part)
  }

  package mutating func token() -> String { take(while: \.isTokenByte) }

  /// A parameter's value. Servers also leave URLs and scopes unquoted.
  package mutating func value(endingAt marks: String = ",") -> String {
    quotedString() ?? take { !marks.utf8.contains($0) && !$0.isBlank }
  }

  /// One that is never closed ends with the text.
  private mutating func quotedString() -> String? {
    guard skip("\"") else { return nil }
    var bytes: [UInt8] = []
    while let byte = rest.popFirst(), byte != "\"" {
      bytes.append(byte == "\\" ? rest.popFirst() ?? byte : byte)
    }
    return String(bytes: bytes)
  }
}
