import Foundation

extension HeaderFields {
  /// A date counts from the response's own `Date`, so that a wrong clock here does not matter (RFC 9110 §10.2.3).
  package func retryAfter(now: Date) -> Double? {
    guard let text = values(for: "Retry-After").first else { return nil }
    if text.utf8.allSatisfy({ $0.isDigit || $0 == "." }), let seconds = Double(text) { return seconds }
    guard let date = HTTPDate.parse(text) ?? (try? Timestamp.parse(text)) else { return nil }
    return date.timeIntervalSince(self["Date"].flatMap(HTTPDate.parse) ?? now)
  }
}
