internal import CLinux

/// Replaces secrets in text, in any letter case and also where they are escaped for a URL or for JSON.
package struct SecretMask {
  /// A shorter value, such as a page number, counts only as a whole word.
  package static let minDistinctiveBytes: Int = 6
  private let secrets: Set<[UInt8]>

  package init(_ texts: some Sequence<String>) {
    let forms = texts.flatMap { text in
      text.utf8.allSatisfy { $0.isLetter || $0.isDigit }
        ? [text]
        : [
          text, PercentEncoding.component.encode(text), text.replacing("/", with: "\\/"),
          text.replacing("\\", with: "\\\\").replacing("\"", with: "\\\""),
        ]
    }
    secrets = Set(forms.lazy.filter { !$0.isEmpty }.map { $0.utf8.map(\.asciiLowercased) })
  }

  /// A secret that starts within the first `limit` bytes is masked whole, wherever it ends.
  package func apply(to bytes: [UInt8], keepingFirst limit: Int = .max) -> [UInt8] {
    let kept = min(bytes.count, limit)
    let folded = bytes.prefix(kept + (secrets.lazy.map(\.count).max() ?? 0) + 1).map(\.asciiLowercased)
    var isHidden = [Bool](repeating: false, count: kept)
    for secret in secrets {
      var start = 0
      while let found = Self.find(secret, in: folded, from: start, before: kept) {
        let end = found + secret.count
        let isWord = !Self.isInsideWord(folded, at: found) && !Self.isInsideWord(folded, at: end)
        if isWord || secret.count >= Self.minDistinctiveBytes {
          for index in found..<min(end, kept) { isHidden[index] = true }
        }
        start = found + 1
      }
    }
    var result: [UInt8] = []
    for index in 0..<kept {
      if !isHidden[index] {
        result.append(bytes[index])
      } else if index == 0 || !isHidden[index - 1] {
        result += redactionMask.utf8
      }
    }
    return result
  }

  private static func isInsideWord(_ bytes: [UInt8], at index: Int) -> Bool {
    index > 0 && index < bytes.count && bytes[(index - 1)...index].allSatisfy { $0.isLetter || $0.isDigit }
  }

  private static func find(_ secret: [UInt8], in bytes: [UInt8], from start: Int, before end: Int) -> Int? {
    bytes.withUnsafeBytes { bytes in
      let length = min(bytes.count, end + secret.count - 1) - start
      guard let base = bytes.baseAddress, length > 0,
        let found = ep_find(base + start, length, secret, secret.count)
      else { return nil }
      return base.distance(to: found)
    }
  }
}
