import Foundation

/// Dates in JSON: RFC 3339, in the spellings that servers really send.
package enum Timestamp {
  package enum Problem: String, Error {
    case malformed = "the text is not an RFC 3339 date; give a dateFormatter for other formats"
    case noZone = "the date has no time zone, so it is ambiguous; give a dateFormatter that sets one"
    case number = "a number as a date is ambiguous; give a JSONDecoder with a dateDecodingStrategy"
  }

  /// A date alone is midnight UTC.
  package static func parse(_ text: String) throws(Problem) -> Date {
    var rest = Array(text.utf8).trimmingBlanks
    func number(_ digits: Int) throws(Problem) -> Int {
      guard rest.count >= digits, let value = rest.prefix(digits).decimalValue else { throw .malformed }
      rest = rest.dropFirst(digits)
      return Int(value)
    }
    @discardableResult func skip(_ choices: String) -> Bool {
      guard let byte = rest.first, choices.utf8.contains(byte) else { return false }
      rest = rest.dropFirst()
      return true
    }
    func number(_ digits: Int, after separator: String) throws(Problem) -> Int {
      skip(separator)
      return try number(digits)
    }

    var time = CivilTime(
      year: try number(4), month: try number(2, after: "-"), day: try number(2, after: "-"))
    var adjustment = 0.0
    if !rest.isEmpty {
      guard skip("Tt ") else { throw .malformed }
      (time.hour, time.minute) = (try number(2), try number(2, after: ":"))
      if skip(":") || rest.first?.isDigit == true { time.second = try number(2) }
      if skip(".,") {
        let digits = rest.prefix(while: \.isDigit)
        guard !digits.isEmpty, let fraction = Double("0." + String(bytes: digits.prefix(18))) else {
          throw .malformed
        }
        (adjustment, rest) = (fraction, rest.dropFirst(digits.count))
      }
      skip(" ")
      guard !rest.isEmpty else { throw .noZone }
      if !["Z", "UTC", "GMT"].contains(where: { rest.equalsIgnoringCase($0.utf8) }) {
        let sign = rest.first == 0x2D ? -1 : 1
        guard skip("+-") else { throw .malformed }
        let hours = try number(2)
        let minutes = rest.isEmpty ? 0 : try number(2, after: ":")
        guard rest.isEmpty, hours < 24, minutes < 60 else { throw .malformed }
        adjustment -= Double(sign * (hours * 3600 + minutes * 60))
      }
    }
    guard let date = time.date else { throw .malformed }
    return date.addingTimeInterval(adjustment)
  }

  /// UTC, with milliseconds unless they are zero. Nil outside the years 0 to 9999.
  package static func format(_ date: Date) -> String? {
    guard (-62_167_219_200..<253_402_300_799).contains(date.timeIntervalSince1970) else { return nil }
    let milliseconds = (date.timeIntervalSince1970 * 1000).rounded()
    var seconds = time_t((milliseconds / 1000).rounded(.down))
    let fraction = Int32(Int64(milliseconds) - Int64(seconds) * 1000)
    var parts = tm()
    gmtime_r(&seconds, &parts)
    let whole = String(
      format: "%04d-%02d-%02dT%02d:%02d:%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
      parts.tm_hour, parts.tm_min, parts.tm_sec)
    return whole + (fraction == 0 ? "Z" : String(format: ".%03dZ", fraction))
  }
}
