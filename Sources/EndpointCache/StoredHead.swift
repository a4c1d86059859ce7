import EndpointCore
import Foundation

/// All that the cache keeps of a response but its body, and the rules of RFC 9111 that follow from it.
///
/// Times are seconds since 1970.
package struct StoredHead: Sendable {
  /// They are about one connection or one session (§3.1).
  private static let unstoredHeaders: Set<String> = [
    "connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade",
    "proxy-authenticate",
    "proxy-authentication-info", "proxy-authorization", "set-cookie", "set-cookie2", "authentication-info",
    "age",
  ]
  /// They describe the stored bytes, which a 304 does not change (§3.2).
  private static let fixedHeaders: Set<String> = [
    "content-length", "content-encoding", "content-range", "content-type",
  ]
  /// These may be stored without a word from the server (RFC 9110 §15.1).
  private static let cacheableStatuses: Set<Int> = [200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501]
  /// They are about one request, and not about the resource.
  private static let unstoredStatuses: Set<Int> = [206, 304, 401, 407, 408, 412, 429]
  private static let longestGuess: Double = 86_400

  let status: Int
  let headers: HeaderFields
  let storeTime: Double
  /// Its age when it was stored.
  let firstAge: Double
  /// A digest of the request's values for `varyingNames`.
  var variant: String = ""

  // What the headers come to.
  let control: CacheControl
  /// In lower case and sorted.
  let varyingNames: [String]
  private let statedLifetime: Double?
  private let guessedLifetime: Double

  init(status: Int, headers: HeaderFields, storeTime: Double, firstAge: Double) {
    self.status = status
    self.headers = headers
    self.storeTime = storeTime
    self.firstAge = firstAge
    control = CacheControl(
      headers["Cache-Control"] ?? headers["Pragma"].flatMap { $0.equalsIgnoringCase("no-cache") ? $0 : nil })
    // Compressed bytes must not reach a request that could not read them, whatever the server forgot to say.
    let implied = headers.hasContentCoding ? ["accept-encoding"] : []
    varyingNames = Set(headers.listItems(of: "Vary").map { $0.lowercased() } + implied).sorted()
    let date = Self.time(of: "Date", in: headers) ?? storeTime
    statedLifetime =
      control.maxAge ?? headers["Expires"].map { max(0, (Self.expiry($0) ?? -.infinity) - date) }
    guessedLifetime =
      Self.time(of: "Last-Modified", in: headers).map { min(max(0, date - $0) / 10, Self.longestGuess) } ?? 0
  }

  /// A response that has just come, `delay` after its request. `realTime` is the time of day, whatever clock `now` is on.
  package init(status: Int, received: HeaderFields, now: Double, realTime: Double, delay: Double) {
    let named = Set(received.listItems(of: "Connection").map { $0.lowercased() })
    let kept = received.filter {
      !Self.unstoredHeaders.contains($0.name.lowercased()) && !named.contains($0.name.lowercased())
    }
    // A date is rounded down to its second.
    let apparentAge = Self.time(of: "Date", in: received).map { realTime - $0 - 1 } ?? 0
    let statedAge = received.listItems(of: "Age").first.flatMap(CacheControl.span) ?? 0
    self.init(status: status, headers: kept, storeTime: now, firstAge: max(apparentAge, statedAge + delay))
  }

  /// This response, with the news of a 304 (§4.3.4). Nil if that is about another version.
  func confirmed(by update: StoredHead) -> StoredHead? {
    if let old = headers["ETag"], let new = update.headers["ETag"],
      old.trimmingPrefix("W/") != new.trimmingPrefix("W/")
    {
      return nil
    }
    let news = update.headers.filter { !Self.fixedHeaders.contains($0.name.lowercased()) }
    // With the old `Date`, an `Expires` that has passed would count from now.
    let replaced = Set(news.map { $0.name.lowercased() } + ["date"])
    var merged = headers.filter { !replaced.contains($0.name.lowercased()) }
    for field in news { merged.add(field.name, field.value) }
    return StoredHead(status: status, headers: merged, storeTime: update.storeTime, firstAge: update.firstAge)
  }

  /// Whether a validator shows that another response is of the same version.
  func isVersion(of other: HeaderFields) -> Bool {
    let name = headers["ETag"] == nil ? "Last-Modified" : "ETag"
    return headers[name].map { $0.trimmingPrefix("W/") == other[name]?.trimmingPrefix("W/") } ?? false
  }

  /// Whether it may be stored at all (§3).
  package var isStorable: Bool {
    isKeepable
      && (statedLifetime != nil || control.isMarkedCacheable || Self.cacheableStatuses.contains(status))
  }

  /// Whether nothing forbids storing it.
  var isKeepable: Bool {
    guard status >= 200, !Self.unstoredStatuses.contains(status), !varyingNames.contains("*") else {
      return false
    }
    return control.mustUnderstand ? Self.cacheableStatuses.contains(status) : !control.noStore
  }

  /// Whether it could serve more than as a stale response after a failure.
  func isReusable(guessing: Bool) -> Bool { lifetime(guessing: guessing) > firstAge || !conditions.isEmpty }

  /// The headers that ask whether it still holds.
  var conditions: [(name: String, value: String)] {
    [("If-None-Match", "ETag"), ("If-Modified-Since", "Last-Modified")].compactMap { condition, validator in
      headers.values(for: validator).first.flatMap {
        $0.isEmpty || $0.utf8.contains(where: \.isControl) ? nil : (condition, $0)
      }
    }
  }

  func age(at now: Double) -> Double { firstAge + max(0, now - storeTime) }

  /// How the request may be answered without the server, if it may (§4.2, §5.2.1).
  @inline(never) package func outcome(for asked: CacheControl, at now: Double, guessing: Bool)
    -> ResponseCache.Outcome?
  {
    // After the clock has been set back, its age is unknown.
    guard !control.noCache, !asked.noCache, now > storeTime - 5, age(at: now) < asked.maxAge ?? .infinity
    else { return nil }
    let left = lifetime(guessing: guessing) - age(at: now)
    if left > asked.minFresh ?? 0 { return .fresh }
    return left <= 0 && !control.mustRevalidate && -left < asked.maxStale ?? 0 ? .stale : nil
  }

  /// Whether it may replace a failure (RFC 5861 §4). `lastGood` is the caller's own allowance.
  @inline(never) package func mayServeStale(
    for asked: CacheControl, lastGood: Double?, at now: Double, guessing: Bool
  ) -> Bool {
    let staleness = max(0, age(at: now) - lifetime(guessing: guessing))
    if let lastGood, status < 400, staleness < lastGood { return true }
    let allowance = asked.staleIfError ?? (asked.noCache ? nil : control.staleIfError) ?? 0
    return status < 500 && !control.noCache && !control.mustRevalidate && staleness < allowance
  }

  private func lifetime(guessing: Bool) -> Double {
    statedLifetime ?? (guessing && isStorable ? guessedLifetime : 0)
  }

  private static func time(of name: String, in headers: HeaderFields) -> Double? {
    headers[name].flatMap(HTTPDate.parse)?.timeIntervalSince1970
  }

  /// Any other spelling than HTTP's three means that it has expired (§5.3), which only costs a request.
  private static func expiry(_ text: String) -> Double? {
    let shape = String(
      bytes: text.utf8.map { $0.isDigit ? UInt8(ascii: "0") : $0.isLetter ? UInt8(ascii: "a") : $0 })
    let isStandard =
      ["aaa, 00 aaa 0000 00:00:00 aaa", "aaa aaa 00 00:00:00 0000", "aaa aaa  0 00:00:00 0000"].contains(
        shape)
      || shape.drop { $0 == "a" } == ", 00-aaa-00 00:00:00 aaa" && shape.hasPrefix("aaaaaa")
    guard isStandard, text.last?.isNumber == true || text.uppercased().hasSuffix("GMT") else { return nil }
    return HTTPDate.parse(text)?.timeIntervalSince1970
  }
}
