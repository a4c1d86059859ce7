import Foundation

/// Dates in headers (RFC 9110 §5.6.7).
package enum HTTPDate {
  private static let months: [String] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
  ]
  private static let weekdays: [String] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"]

  /// Reads the current form and both obsolete ones, in any letter case.
  package static func parse(_ text: String) -> Date? {
    var words = text.utf8.split { $0 == " " || $0 == "," || $0 == "-" || $0 == ":" }.map(Array.init)[...]
    if let first = words.first, weekdays.contains(where: { first.prefix(3).equalsIgnoringCase($0.utf8) }) {
      words.removeFirst()
    }
    if let last = words.last, ["GMT", "UTC", "+0000"].contains(where: { last.equalsIgnoringCase($0.utf8) }) {
      words.removeLast()
    }
    guard words.count == 6, let isDayFirst = words.first?.first?.isDigit else { return nil }
    // Into the order day, month, year, hour, minute, second.
    let ordered = (isDayFirst ? [0, 1, 2, 3, 4, 5] : [1, 0, 5, 2, 3, 4]).map { words[words.startIndex + $0] }
    let numbers = ordered.compactMap { $0.count <= 4 ? $0.decimalValue.map(Int.init) : nil }
    guard let month = months.firstIndex(where: { ordered[1].equalsIgnoringCase($0.utf8) }), numbers.count == 5
    else { return nil }
    let year = ordered[2].count > 2 ? numbers[1] : numbers[1] + (numbers[1] < 70 ? 2000 : 1900)
    return CivilTime(
      year: year, month: month + 1, day: numbers[0], hour: numbers[2], minute: numbers[3], second: numbers[4]
    ).date
  }

  package static func format(secondsSince1970: Int) -> String? {
    var seconds = time_t(secondsSince1970)
    var parts = tm()
    guard (0..<253_402_300_800).contains(secondsSince1970), gmtime_r(&seconds, &parts) != nil else {
      return nil
    }
    let day = String(format: "%02d", parts.tm_mday)
    let time = String(
      format: "%04d %02d:%02d:%02d", parts.tm_year + 1900, parts.tm_hour, parts.tm_min, parts.tm_sec)
    return "\(weekdays[Int(parts.tm_wday)]), \(day) \(months[Int(parts.tm_mon)]) \(time) GMT"
  }
}
