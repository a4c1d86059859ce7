import Foundation

/// A date and time of day in UTC, as the date parsers read them.
struct CivilTime {
  var year: Int
  var month: Int
  var day: Int
  var hour: Int = 0
  var minute: Int = 0
  var second: Int = 0

  /// Nil for a time that does not exist, such as 30 February. A leap second is the next minute's first.
  var date: Date? {
    guard (0...9999).contains(year), (1...12).contains(month), (1...31).contains(day),
      (0...23).contains(hour), (0...59).contains(minute), (0...60).contains(second)
    else { return nil }
    var parts = tm()
    (parts.tm_year, parts.tm_mon, parts.tm_mday) = (Int32(year - 1900), Int32(month - 1), Int32(day))
    let midnight = timegm(&parts)
    // libc moves a day that its month lacks into the next.
    return parts.tm_mday == day
      ? Date(timeIntervalSince1970: Double(midnight + hour * 3600 + minute * 60 + second)) : nil
  }
}
