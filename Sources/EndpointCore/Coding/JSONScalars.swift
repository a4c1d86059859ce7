import Foundation

/// Lists the strings and numbers in JSON text, which may be cut off or follow other text.
package enum JSONScalars {
  package struct Scalar {
    /// The last key before it.
    package let key: String
    /// The keys of the containers around it, outermost first.
    package let outerKeys: [String]
    package let text: String
    package let isNumber: Bool
    /// Where it stands, without its quotes.
    package let range: Range<Int>
  }

  private static let maxOuterKeys: Int = 32

  package static func list(in bytes: [UInt8]) -> [Scalar] {
    var scalars: [Scalar] = []
    var key = ""
    var outerKeys: [String] = []
    var depth = 0
    var index = 0
    while index < bytes.count {
      let start = index
      index += 1
      if bytes[start] == "\"" {
        while index < bytes.count && bytes[index] != "\"" { index += bytes[index] == "\\" ? 2 : 1 }
        let range = (start + 1)..<min(index, bytes.count)
        index += 1
        let text = unescape(bytes[range])
        if bytes.dropFirst(index).first(where: { $0 > 0x20 }) == UInt8(ascii: ":") {
          key = text
        } else {
          scalars.append(Scalar(key: key, outerKeys: outerKeys, text: text, isNumber: false, range: range))
        }
      } else if bytes[start].isDigit {
        while index < bytes.count && (bytes[index].isDigit || bytes[index] == ".") { index += 1 }
        scalars.append(
          Scalar(
            key: key, outerKeys: outerKeys, text: String(bytes: bytes[start..<index]), isNumber: true,
            range: start..<index))
      } else if bytes[start] == "{" || bytes[start] == "[" {
        if depth < maxOuterKeys { outerKeys.append(key) }
        depth += 1
      } else if (bytes[start] == "}" || bytes[start] == "]") && depth > 0 {
        depth -= 1
        if depth < maxOuterKeys { key = outerKeys.removeLast() }
      }
    }
    return scalars
  }

  private static func unescape(_ contents: ArraySlice<UInt8>) -> String {
    guard contents.contains(UInt8(ascii: "\\")) else { return String(bytes: contents) }
    let quote = [UInt8(ascii: "\"")]
    return (try? JSONDecoder().decode(String.self, from: Data(quote + contents + quote)))
      ?? String(bytes: contents)
  }
}
