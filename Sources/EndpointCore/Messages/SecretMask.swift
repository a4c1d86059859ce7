internal import CLinux

/// Replaces secrets in text: in any letter case, escaped for a URL, JSON or HTML, or with their end cut off.
package struct SecretMask {
  /// A shorter value, such as a page number, counts only as a whole word.
  package static let minDistinctiveBytes: Int = 6
  /// This much of a secret's start is masked even without the rest.
  private static let minPrefixBytes: Int = 12
  /// Escapes are looked for only this far.
  private static let maxUnescapedBytes: Int = 1 << 20
  private let secrets: Set<[UInt8]>

  package init(_ texts: some Sequence<String>) {
    secrets = Set(texts.filter { !$0.isEmpty }.map { $0.utf8.map(Self.folded) })
  }

  /// A secret that starts within the first `limit` bytes is masked whole, wherever it ends.
  package func apply(
    to bytes: [UInt8], keepingFirst limit: Int = .max, standIn: (_ secret: String) -> String? = { _ in nil }
  ) -> [UInt8] {
    let kept = min(bytes.count, limit)
    guard !secrets.isEmpty else { return Array(bytes[..<kept]) }
    // The start of a secret is enough to find it, also with each of its bytes escaped.
    let window = bytes.prefix(kept + 12 * Self.minPrefixBytes)
    var isHidden = [Bool](repeating: false, count: window.count)
    for range in matches(in: window.map(Self.folded)) { for index in range { isHidden[index] = true } }
    let plain = UnescapedText(window.prefix(Self.maxUnescapedBytes))
    if plain.bytes.count < min(window.count, Self.maxUnescapedBytes) {
      for range in matches(in: plain.bytes.map(Self.folded)) {
        for index in plain.sourceRange(of: range) { isHidden[index] = true }
      }
    }
    var result: [UInt8] = []
    for index in 0..<kept {
      if !isHidden[index] {
        result.append(bytes[index])
      } else if index == 0 || !isHidden[index - 1] {
        let end = isHidden[index...].firstIndex(of: false) ?? isHidden.count
        result += (standIn(String(bytes: bytes[index..<end])) ?? redactionMask).utf8
      }
    }
    return result
  }

  private func matches(in text: [UInt8]) -> [Range<Int>] {
    var ranges: [Range<Int>] = []
    for secret in secrets {
      let head = Array(secret.prefix(Self.minPrefixBytes))
      var start = 0
      while let found = Self.find(head, in: text, from: start) {
        let end = found + zip(text[found...], secret).prefix { $0 == $1 }.count { _ in true }
        let isWord = !Self.isInsideWord(text, at: found) && !Self.isInsideWord(text, at: end)
        if isWord || secret.count >= Self.minDistinctiveBytes { ranges.append(found..<end) }
        start = max(found + 1, end - head.count + 1)
      }
    }
    return ranges
  }

  /// A form writes a space as a plus.
  private static func folded(_ byte: UInt8) -> UInt8 {
    byte == "+" ? UInt8(ascii: " ") : byte.asciiLowercased
  }

  private static func isInsideWord(_ bytes: [UInt8], at index: Int) -> Bool {
    index > 0 && index < bytes.count && bytes[(index - 1)...index].allSatisfy { $0.isLetter || $0.isDigit }
  }

  private static func find(_ part: [UInt8], in bytes: [UInt8], from start: Int) -> Int? {
    bytes.withUnsafeBytes { bytes in
      guard let base = bytes.baseAddress, start < bytes.count,
        let found = ep_find(base + start, bytes.count - start, part, part.count)
      else { return nil }
      return base.distance(to: found)
    }
  }
}
