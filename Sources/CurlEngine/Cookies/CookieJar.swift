import EndpointCore
import Foundation

/// A transport's cookies (RFC 6265 §5.3, §5.4).
///
/// libcurl's jar drops cookies past 8 KB, and does not say which it sends, so the cache could not tell users apart.
final class CookieJar: Sendable {
  typealias Cookie = CurlTransport.Cookie

  private struct Entry {
    let cookie: Cookie
    let firstSet: Int
    let lastSet: Int

    var cost: Int {
      [cookie.name, cookie.value, cookie.domain, cookie.path].reduce(256) { $0 + $1.utf8.count }
    }
  }

  private struct State {
    /// By domain, then by name, then by path.
    var entries: [String: [String: [String: Entry]]] = [:]
    var cost: Int = 0
    var setCount: Int = 0

    var all: [Entry] { entries.values.flatMap { $0.values.flatMap(\.values) } }

    mutating func set(_ cookie: Cookie) {
      let old = remove(cookie)
      guard !cookie.hasExpired else { return }
      setCount += 1
      let entry = Entry(cookie: cookie, firstSet: old?.firstSet ?? setCount, lastSet: setCount)
      entries[cookie.domain, default: [:]][cookie.name, default: [:]][cookie.path] = entry
      cost += entry.cost
      guard cost > CookieJar.maxBytes else { return }
      for entry in all where entry.cookie.hasExpired { remove(entry.cookie) }
      for entry in all.sorted(by: { $0.lastSet < $1.lastSet }) where cost > CookieJar.maxBytes / 10 * 9 {
        remove(entry.cookie)
      }
    }

    @discardableResult
    private mutating func remove(_ cookie: Cookie) -> Entry? {
      let old = entries[cookie.domain]?[cookie.name]?.removeValue(forKey: cookie.path)
      if entries[cookie.domain]?[cookie.name]?.isEmpty == true { entries[cookie.domain]?[cookie.name] = nil }
      if entries[cookie.domain]?.isEmpty == true { entries[cookie.domain] = nil }
      cost -= old?.cost ?? 0
      return old
    }
  }

  /// Past this, the cookies that were set longest ago make room.
  static let maxBytes: Int = 16 << 20
  private let state: Locked<State> = Locked(State())

  /// Those that have not expired, the oldest first.
  var cookies: [Cookie] {
    state.withLock { $0.all }.sorted { $0.firstSet < $1.firstSet }.map(\.cookie).filter { !$0.hasExpired }
  }

  func set(_ cookie: Cookie) { state.withLock { $0.set(cookie) } }
  func removeAll() { state.withLock { $0 = State() } }

  /// The cookies to send, as `name=value`, with the longest paths first. A name that the request has itself is left out.
  func pairs(for request: TransportRequest) -> [String] {
    let site = CookieSite(request)
    let ownNames = Set(request.headers.cookies.map(\.name))
    let entries = state.withLock { state in
      site.domains.flatMap { state.entries[$0]?.values.flatMap(\.values) ?? [] }
    }
    return entries.filter { site.receives($0.cookie) && !ownNames.contains($0.cookie.name) }
      .sorted { ($1.cookie.path.utf8.count, $0.firstSet) < ($0.cookie.path.utf8.count, $1.firstSet) }
      .map { "\($0.cookie.name)=\($0.cookie.value)" }
  }

  /// Keeps the cookies that a response sets. One that breaks a rule is dropped.
  func take(from headers: HeaderFields, answering request: TransportRequest) {
    let lines = headers.values(for: "Set-Cookie")
    guard !lines.isEmpty else { return }
    let site = CookieSite(request)
    // The two readings differ for bytes that are not UTF-8, which would go back as other bytes.
    for (line, escaped) in zip(lines, headers.urlValues(for: "Set-Cookie")) where line == escaped {
      guard let cookie = Cookie(setCookie: line, from: site) else { continue }
      state.withLock { state in
        let shadowsSecureOne =
          !site.isSecure
          && site.domains.contains {
            state.entries[$0]?[cookie.name]?.values.contains(where: \.cookie.isSecure) == true
          }
        if !shadowsSecureOne { state.set(cookie) }
      }
    }
  }
}
