import Foundation

/// Lists the strings and numbers in JSON text, which may be cut off or follow other text.
package enum JSONScalars {
  package struct Scalar {
    /// The last key before it.
    package let key: String
    package let text: String
    /// Where a string's contents stand. Nil for a number.
    package let range: Range<Int>?
  }

  package static func list(in bytes: [UInt8]) -> [Scalar] {
    var scalars: [Scalar] = []
    var key = ""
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
          scalars.append(Scalar(key: key, text: text, range: range))
        }
      } else if bytes[start].isDigit {
        while index < bytes.count && (bytes[index].isDigit || bytes[index] == ".") { index += 1 }
        scalars.append(Scalar(key: key, text: String(bytes: bytes[start..<index]), range: nil))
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
