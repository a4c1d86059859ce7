import Foundation

/// Dates in JSON: RFC 3339, in the spellings that servers really send.
package enum Timestamp {
  package enum Problem: String, Error {
    case malformed =
      "the text is not an RFC 3339 date; give a dateFormatter, or a decoder with a dateDecodingStrategy, for other formats"
    case noZone =
      "the date has no time zone, so it is ambiguous; give a dateFormatter, or a decoder with a dateDecodingStrategy, that sets one"
    case zoneName =
      "the date has only a zone's abbreviation, so it is ambiguous; give a dateFormatter, or a decoder with a dateDecodingStrategy, that reads it"
    case number = "a number as a date is ambiguous; give a decoder with a dateDecodingStrategy"
  }

  /// A date alone is midnight UTC.
  package static func parse(_ text: String) throws(Problem) -> Date {
    var rest = Array(text.utf8).trimmingBlanks
    // Some frameworks write the form of HTTP's headers.
    if rest.first?.isLetter == true, rest.suffix(3).elementsEqual("GMT".utf8), let date = HTTPDate.parse(text)
    {
      return date
    }
    // RFC 9557 adds the zone's name and other tags in brackets. The offset alone fixes the instant.
    while rest.last == UInt8(ascii: "]"), let open = rest.lastIndex(of: UInt8(ascii: "[")) {
      rest = rest[..<open]
    }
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
      let zoneName = ["Z", "UTC", "GMT"].first { rest.prefix($0.utf8.count).equalsIgnoringCase($0.utf8) }
      rest = rest.dropFirst(zoneName?.utf8.count ?? 0)
      guard zoneName != nil || !rest.allSatisfy(\.isLetter) else { throw .zoneName }
      if !rest.isEmpty {
        let sign = rest.first == UInt8(ascii: "-") ? -1 : 1
        guard zoneName != "Z", skip("+-") else { throw .malformed }
        let hours = try number(2)
        let minutes = rest.first?.isBlank ?? true ? 0 : try number(2, after: ":")
        // PostgreSQL gives old local times an offset with seconds, and Go adds the zone's abbreviation.
        let seconds = skip(":") ? try number(2) : 0
        if skip(" "), (1...5).contains(rest.count), rest.allSatisfy(\.isLetter) { rest = [] }
        guard rest.isEmpty, hours < 24, minutes < 60, seconds < 60 else { throw .malformed }
        adjustment -= Double(sign * (hours * 3600 + minutes * 60 + seconds))
      }
    }
    guard let date = time.date else { throw .malformed }
    return date.addingTimeInterval(adjustment)
  }

  /// UTC, to the microsecond, with 0, 3 or 6 digits of fraction. Nil outside the years 0 to 9999.
  package static func format(_ date: Date) -> String? {
    // "9999-12-31T23:59:59.9999999Z" stands for "never" on many servers, and rounds up to the end of the range.
    let endOf9999: Double = 253_402_300_800
    guard (-62_167_219_200...endOf9999).contains(date.timeIntervalSince1970) else { return nil }
    // A date counts from 2001. Counting from 1970 would lose digits.
    let time = date.timeIntervalSinceReferenceDate
    let exact = (time - time.rounded(.down)) * 1e6
    // Far from 2001 a date is coarser than a microsecond, and its last digits are noise.
    let isWholeMilliseconds = abs(exact - (exact / 1000).rounded() * 1000) <= time.ulp * 1e6 / 2
    // Finer digits are cut and not rounded, so that a cursor skips nothing.
    let microseconds = min(
      Int64(time.rounded(.down) + Date.timeIntervalBetween1970AndReferenceDate) * 1_000_000
        + Int64(
          isWholeMilliseconds
            ? (exact / 1000).rounded() * 1000 : (exact + min(time.ulp * 1e6, 0.5)).rounded(.down)),
      date.timeIntervalSince1970 < endOf9999 ? .max : Int64(endOf9999) * 1_000_000 - 1000)
    let fraction = Int32((microseconds % 1_000_000 + 1_000_000) % 1_000_000)
    var seconds = time_t((microseconds - Int64(fraction)) / 1_000_000)
    var parts = tm()
    gmtime_r(&seconds, &parts)
    let whole = String(
      format: "%04d-%02d-%02dT%02d:%02d:%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
      parts.tm_hour, parts.tm_min, parts.tm_sec)
    guard fraction != 0 else { return whole + "Z" }
    return whole
      + (fraction.isMultiple(of: 1000)
        ? String(format: ".%03dZ", fraction / 1000) : String(format: ".%06dZ", fraction))
  }
}
