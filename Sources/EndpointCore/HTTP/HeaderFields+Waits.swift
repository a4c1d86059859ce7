import Foundation

extension HeaderFields {
  /// In seconds. One wrong header must not cut a daemon off for longer.
  private static var longestObeyedWait: Double { 3600 }

  /// The seconds that `Retry-After`, or its finer twin, asks for.
  package func retryAfter(now: Date) -> Double? {
    values(for: "Retry-After-Ms").first.flatMap(Self.number).map { $0 / 1000 }
      ?? values(for: "Retry-After").first.flatMap { seconds(until: $0, now: now) }
  }

  /// Reads a number of seconds, a span such as `1m30s`, a Unix time in seconds or milliseconds, or a date.
  ///
  /// A time counts from the response's own `Date`, so that a wrong clock here does not matter (RFC 9110 §10.2.3).
  package func seconds(until text: String, now: Date) -> Double? {
    let number = Self.number(text)
    // Nobody asks for a wait of 31 years.
    if let number, number < 1e9 { return number }
    if text.utf8.first?.isDigit == true, let span = try? Quantity.duration(text) {
      return Nanoseconds(clamping: span).inSeconds
    }
    let unixTime = number.map { Date(timeIntervalSince1970: $0 < 1e12 ? $0 : $0 / 1000) }
    return (unixTime ?? HTTPDate.parse(text) ?? (try? Timestamp.parse(text)))?
      .timeIntervalSince(self["Date"].flatMap(HTTPDate.parse) ?? now)
  }

  /// A server's wait, for one who has no limit of its own on it.
  package static func obeyedWait(ofSeconds seconds: Double?) -> Nanoseconds {
    Nanoseconds(clamping: Duration(clampingSeconds: Swift.max(0, Swift.min(seconds ?? 0, longestObeyedWait))))
  }

  private static func number(_ text: String) -> Double? {
    text.utf8.allSatisfy { $0.isDigit || $0 == "." } ? Double(text) : nil
  }
}
