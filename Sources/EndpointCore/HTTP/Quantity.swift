/// Durations and sizes as people type them.
package enum Quantity {
  /// A number in billionths, and the word after it.
  private typealias Term = (billionths: Int128, unit: String)

  private static let billion: Int128 = 1_000_000_000
  private static let maxTextBytes: Int = 100
  private static let maxDigits: Int = 19
  private static let endlessWords: Set<String> = [
    "never", "none", "off", "infinite", "infinity", "unlimited",
  ]
  private static let timeUnits: [(names: [String], nanoseconds: Int128)] = [
    (["d", "day", "days"], 86400 * billion),
    (["h", "hr", "hrs", "hour", "hours"], 3600 * billion),
    (["m", "min", "mins", "minute", "minutes"], 60 * billion),
    (["s", "sec", "secs", "second", "seconds"], billion),
    (["ms", "msec", "millis", "millisecond", "milliseconds"], 1_000_000),
    (["us", "µs", "μs", "microsecond", "microseconds"], 1000),
    (["ns", "nanosecond", "nanoseconds"], 1),
  ]
  private static let sizePrefixes: [String] = ["k", "m", "g", "t"]

  /// Such as `2s`, `500 ms`, `1.5m`, `1h30m`, `PT30S` or `never`.
  package static func duration(_ text: String) throws(UnusableValue) -> Duration {
    let lower = text.lowercased()
    if endlessWords.contains(lower) { return Timeouts.never }
    let advice = "Write it as 2s, 500ms, 1.5m or never."
    let terms = try terms(in: String(lower.trimmingPrefix("pt")), advice: advice)
    var sum: Int128 = 0
    for (billionths, unit) in terms {
      if unit.isEmpty && billionths == 0 { continue }
      guard let nanoseconds = timeUnits.first(where: { $0.names.contains(unit) })?.nanoseconds else {
        throw UnusableValue(
          "\(quoted(text)) has \(unit.isEmpty ? "no unit" : "an unknown unit"). \(advice)")
      }
      sum += billionths / billion * nanoseconds + billionths % billion * nanoseconds / billion
    }
    return min(.nanoseconds(Int64(clamping: sum)), Timeouts.never)
  }

  /// Such as `4096`, `64MiB`, `64Mi` or `1.5 GB`.
  package static func byteCount(_ text: String) throws(UnusableValue) -> Int {
    let advice = "Write it as 4096, 500kB or 64MiB."
    let terms = try terms(in: text.lowercased(), advice: advice)
    guard terms.count == 1, let (billionths, unit) = terms.first else {
      throw UnusableValue("\(quoted(text)) is not one size. \(advice)")
    }
    let factor: Int128
    switch (sizePrefixes.firstIndex(of: String(unit.prefix(1))), unit.dropFirst()) {
    case (nil, _) where ["", "b", "byte", "bytes"].contains(unit): factor = 1
    case (let index?, "i"), (let index?, "ib"): factor = 1 << (10 * (index + 1))
    case (let index?, "b"): factor = (0...index).reduce(1) { product, _ in product * 1000 }
    case (_?, ""):
      let letter = unit.uppercased()
      throw UnusableValue(
        "\(quoted(text)) is ambiguous: write \(letter)B for powers of 1,000, or \(letter)iB for powers of 1,024."
      )
    default: throw UnusableValue("\(quoted(text)) has an unknown unit. \(advice)")
    }
    guard let count = Int(exactly: billionths / billion * factor + billionths % billion * factor / billion)
    else {
      throw UnusableValue("\(quoted(text)) is too large")
    }
    return count
  }

  /// A number without a unit.
  package static func number(_ text: String) throws(UnusableValue) -> (value: Double, whole: Int?) {
    let terms = try terms(in: text, advice: "Write a plain number.")
    guard terms.count == 1, let (billionths, unit) = terms.first, unit.isEmpty else {
      throw UnusableValue("\(quoted(text)) is not a plain number")
    }
    return (
      Double(billionths) / Double(billion),
      billionths % billion == 0 ? Int(exactly: billionths / billion) : nil
    )
  }

  /// Text that `duration` reads back exactly, to the nanosecond.
  package static func text(of duration: Duration) -> String {
    let nanoseconds = Int128(Nanoseconds(clamping: duration))
    guard duration < Timeouts.never else { return "never" }
    guard nanoseconds > 0, let unit = timeUnits.first(where: { nanoseconds % $0.nanoseconds == 0 }) else {
      return duration < .zero ? "negative" : "0s"
    }
    return "\(nanoseconds / unit.nanoseconds)\(unit.names[0])"
  }

  /// Text that `byteCount` reads back exactly.
  package static func text(ofBytes count: Int) -> String {
    guard count > 0,
      let index = sizePrefixes.indices.last(where: { count.trailingZeroBitCount >= 10 * ($0 + 1) })
    else { return String(count) }
    return "\(count >> (10 * (index + 1)))\(sizePrefixes[index].uppercased())iB"
  }

  package static func quoted(_ text: String) -> String { "\"\(text.printable(limit: 40))\"" }

  private static func terms(in text: String, advice: String) throws(UnusableValue) -> [Term] {
    guard text.utf8.count <= maxTextBytes else { throw UnusableValue("the value is too long. \(advice)") }
    guard !text.hasPrefix("-") else { throw UnusableValue("\(quoted(text)) is negative") }
    guard !text.contains(",") else {
      throw UnusableValue(
        "\(quoted(text)) is ambiguous: a comma may mark decimals or thousands. Use a point, and no separator."
      )
    }
    var rest = text.trimmingPrefix("+").drop(while: \.isWhitespace)
    var terms: [Term] = []
    repeat {
      let digits = rest.prefix { ($0.isASCII && $0.isNumber) || $0 == "." || $0 == "_" }
      guard let billionths = billionths(in: digits.utf8.filter { $0 != "_" }) else {
        throw UnusableValue("\(quoted(text)) is not a number that can be read. \(advice)")
      }
      rest = rest[digits.endIndex...].drop(while: \.isWhitespace)
      let unit = rest.prefix(while: \.isLetter)
      rest = rest[unit.endIndex...].drop(while: \.isWhitespace)
      terms.append((billionths, String(unit)))
    } while !rest.isEmpty
    return terms
  }

  private static func billionths(in digits: [UInt8]) -> Int128? {
    let halves = digits.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
    guard halves.count <= 2, halves[0].count <= maxDigits, digits.contains(where: \.isDigit) else {
      return nil
    }
    let decimals = (Array(halves.dropFirst().joined()) + repeatElement(UInt8(ascii: "0"), count: 9)).prefix(9)
    return (halves[0] + decimals).reduce(0) { $0 * 10 + Int128($1 - UInt8(ascii: "0")) }
  }
}

/// Why one value cannot be used. Whoever read it knows its key.
package struct UnusableValue: Error, Equatable {
  package let message: String

  package init(_ message: String) { self.message = message }
}
