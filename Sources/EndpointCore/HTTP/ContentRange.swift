/// A `Content-Range` of bytes (RFC 9110 §14.4).
package struct ContentRange: Equatable {
  package let first: Int64
  package let last: Int64
  package let length: Int64?

  package init?(_ text: String) {
    let bytes = Array(text.utf8).trimmingBlanks
    guard bytes.prefix(5).equalsIgnoringCase("bytes".utf8) else { return nil }
    let halves = bytes.dropFirst(5).drop { $0 == "=" }.split(
      separator: 0x2F, omittingEmptySubsequences: false)
    guard halves.count == 2 else { return nil }
    let ends = halves[0].split(separator: 0x2D, omittingEmptySubsequences: false)
    guard ends.count == 2, let first = ends[0].trimmingBlanks.decimalValue,
      let last = ends[1].trimmingBlanks.decimalValue, first <= last
    else { return nil }
    length = halves[1].trimmingBlanks.decimalValue
    guard length.map({ last < $0 }) ?? halves[1].trimmingBlanks.elementsEqual("*".utf8) else { return nil }
    self.first = first
    self.last = last
  }
}
