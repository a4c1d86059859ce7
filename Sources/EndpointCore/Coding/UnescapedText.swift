/// Text with the escapes of URLs, JSON and HTML undone, which remembers where each byte came from.
struct UnescapedText {
  private typealias Escape = (bytes: [UInt8], length: Int)

  private static let entities: [String: String] = [
    "lt": "<", "gt": ">", "amp": "&", "quot": "\"", "apos": "'",
  ]
  private(set) var bytes: [UInt8] = []
  /// The source's offset for each byte, and then for the end.
  private var offsets: [Int] = []

  init(_ source: ArraySlice<UInt8>) {
    var rest = source
    while let byte = rest.first {
      let escape =
        byte == "%"
        ? Self.urlEscape(rest) : byte == "\\" ? Self.jsonEscape(rest) : byte == "&" ? Self.entity(rest) : nil
      if let escape { bytes += escape.bytes } else { bytes.append(byte) }
      offsets += repeatElement(rest.startIndex, count: bytes.count - offsets.count)
      rest = rest.dropFirst(escape?.length ?? 1)
    }
    offsets.append(source.endIndex)
  }

  func sourceRange(of range: Range<Int>) -> Range<Int> {
    offsets[range.lowerBound]..<offsets[range.upperBound]
  }

  /// The character of an entity such as `&amp;` or `&#39;` at the start of `text`.
  static func entity(_ text: ArraySlice<UInt8>) -> (bytes: [UInt8], length: Int)? {
    guard let end = text.prefix(10).firstIndex(of: UInt8(ascii: ";")) else { return nil }
    let name = String(bytes: text[..<end].dropFirst())
    let number =
      name.hasPrefix("#x")
      ? UInt32(name.dropFirst(2), radix: 16) : name.hasPrefix("#") ? UInt32(name.dropFirst()) : nil
    return (entities[name] ?? number.flatMap(Unicode.Scalar.init).map(String.init)).map {
      (Array($0.utf8), end + 1 - text.startIndex)
    }
  }

  private static func urlEscape(_ text: ArraySlice<UInt8>) -> Escape? {
    hexNumber(text.dropFirst(), digits: 2).map { ([UInt8($0)], 3) }
  }

  private static func jsonEscape(_ text: ArraySlice<UInt8>) -> Escape? {
    func unit(at offset: Int) -> UInt16? {
      text.dropFirst(offset).starts(with: "\\u".utf8) ? hexNumber(text.dropFirst(offset + 2), digits: 4) : nil
    }
    guard let first = unit(at: 0) else {
      return text.dropFirst().first.flatMap { "\"'/\\".utf8.contains($0) ? ([$0], 2) : nil }
    }
    let units = UTF16.isLeadSurrogate(first) ? [first] + [unit(at: 6)].compactMap { $0 } : [first]
    return (Array(String(decoding: units, as: UTF16.self).utf8), 6 * units.count)
  }

  private static func hexNumber(_ text: ArraySlice<UInt8>, digits count: Int) -> UInt16? {
    let digits = text.prefix(count).compactMap(\.hexValue)
    return digits.count == count ? digits.reduce(0) { $0 << 4 | UInt16($1) } : nil
  }
}
