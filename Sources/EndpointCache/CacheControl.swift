import EndpointCore

/// The directives of `Cache-Control` (RFC 9111 §5.2, RFC 5861). Spans are in seconds.
package struct CacheControl: Equatable, Sendable {
  /// What a larger number counts as (§1.2.2).
  static let longestSpan: Double = 2_147_483_648

  package private(set) var noStore: Bool = false
  package private(set) var noCache: Bool = false
  package private(set) var mustRevalidate: Bool = false
  private(set) var mustUnderstand: Bool = false
  private(set) var onlyIfCached: Bool = false
  /// `public` or `private`, which both let any status be stored here.
  private(set) var isMarkedCacheable: Bool = false
  /// One that is malformed counts as zero, and of several the smallest counts.
  package private(set) var maxAge: Double?
  private(set) var maxStale: Double?
  private(set) var minFresh: Double?
  package private(set) var staleIfError: Double?

  package init(_ value: String?) {
    guard let value else { return }
    var scanner = HeaderScanner(value)
    while scanner.skipSeparators() {
      let name = scanner.token().lowercased()
      scanner.skipBlanks()
      let hasArgument = scanner.skip("=")
      scanner.skipBlanks()
      take(name, span: hasArgument ? Self.span(scanner.value(endingAt: ",;")) ?? 0 : nil)
      // Some servers part their directives with semicolons or blanks.
      if name.isEmpty && !scanner.skip(";") { scanner.skipItem() }
    }
  }

  /// `Pragma` counts only where nothing newer is said.
  init(ofRequest headers: HeaderFields) {
    self.init(
      headers["Cache-Control"]
        ?? headers["Pragma"].flatMap { $0.lowercased().contains("no-cache") ? "no-cache" : nil })
  }

  static func span(_ text: String) -> Double? {
    guard !text.isEmpty, text.utf8.allSatisfy(\.isDigit) else { return nil }
    return min(Double(text) ?? longestSpan, longestSpan)
  }

  private mutating func take(_ name: String, span: Double?) {
    switch name {
    case "no-store": noStore = true
    case "no-cache": noCache = true
    case "must-revalidate": mustRevalidate = true
    case "must-understand": mustUnderstand = true
    case "only-if-cached": onlyIfCached = true
    case "public", "private": isMarkedCacheable = true
    case "max-age": maxAge = min(maxAge ?? .infinity, span ?? 0)
    case "max-stale": maxStale = span ?? .infinity
    case "min-fresh": minFresh = span
    case "stale-if-error": staleIfError = span ?? .infinity
    default: break
    }
  }
}
