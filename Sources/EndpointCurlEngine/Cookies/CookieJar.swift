import EndpointCore
import Foundation

/// A transport's cookies (RFC 6265 §5.3, §5.4).
///
/// libcurl's jar drops cookies past 8 KB, and does not say which it sends, so the cache could not tell users apart.
package final class CookieJar: Sendable {
  private struct Entry {
    let cookie: JarCookie
    let firstSet: Int
    let lastSet: Int

    var cost: Int {
      [cookie.name, cookie.value, cookie.domain, cookie.path].reduce(256) { $0 + $1.utf8.count }
    }
  }

  private struct State {
    /// By domain, then by path, then by name.
    var entries: [String: [String: [String: Entry]]] = [:]
    var costs: [String: Int] = [:]
    var totalCost: Int = 0
    var setCount: Int = 0

    var all: [Entry] { entries.keys.flatMap(all(for:)) }

    func all(for domain: String) -> [Entry] { entries[domain]?.values.flatMap(\.values) ?? [] }

    /// Those that a request for `path` may get. It looks at the fewer of the stored paths and the path's own prefixes.
    func candidates(for domain: String, path: String) -> [Entry] {
      guard let paths = entries[domain] else { return [] }
      let slashes = path.utf8.indices.filter { path.utf8[$0] == UInt8(ascii: "/") }
      guard paths.count > 2 * slashes.count else { return all(for: domain) }
      let prefixes = Set(
        [path] + slashes.flatMap { [String(path[..<$0]), String(path[..<path.utf8.index(after: $0)])] })
      return prefixes.compactMap { paths[$0] }.flatMap(\.values)
    }

    mutating func set(_ cookie: JarCookie) {
      let old = remove(cookie)
      guard !cookie.hasExpired else { return }
      setCount += 1
      let entry = Entry(cookie: cookie, firstSet: old?.firstSet ?? setCount, lastSet: setCount)
      entries[cookie.domain, default: [:]][cookie.path, default: [:]][cookie.name] = entry
      costs[cookie.domain, default: 0] += entry.cost
      totalCost += entry.cost
      if costs[cookie.domain, default: 0] > CookieJar.maxBytesOfDomain {
        shrink(all(for: cookie.domain), toFit: CookieJar.maxBytesOfDomain)
      }
      if totalCost > CookieJar.maxBytes { shrink(all, toFit: CookieJar.maxBytes) }
    }

    /// It goes a tenth further, so that it need not run for each new cookie.
    private mutating func shrink(_ group: [Entry], toFit limit: Int) {
      var cost = group.reduce(0) { $0 + $1.cost }
      let ranked = group.map { (entry: $0, rank: $0.cookie.hasExpired ? 0 : $0.lastSet) }.sorted {
        $0.rank < $1.rank
      }
      for (entry, _) in ranked where cost > limit / 10 * 9 { cost -= remove(entry.cookie)?.cost ?? 0 }
    }

    @discardableResult
    private mutating func remove(_ cookie: JarCookie) -> Entry? {
      guard let old = entries[cookie.domain]?[cookie.path]?.removeValue(forKey: cookie.name) else {
        return nil
      }
      costs[cookie.domain]? -= old.cost
      totalCost -= old.cost
      if entries[cookie.domain]?[cookie.path]?.isEmpty == true { entries[cookie.domain]?[cookie.path] = nil }
      if entries[cookie.domain]?.isEmpty == true {
        (entries[cookie.domain], costs[cookie.domain]) = (nil, nil)
      }
      return old
    }
  }

  /// Past these, the cookies that were set longest ago make room. One host cannot push out all others'.
  private static let maxBytes: Int = 16 << 20
  private static let maxBytesOfDomain: Int = 1 << 20
  private let state: Locked<State> = Locked(State())

  /// Those that have not expired, the oldest first.
  package var cookies: [JarCookie] {
    state.withLock { $0.all }.sorted { $0.firstSet < $1.firstSet }.map(\.cookie).filter { !$0.hasExpired }
  }

  package func set(_ cookie: JarCookie) { state.withLock { $0.set(cookie) } }
  package func removeAll() { state.withLock { $0 = State() } }

  /// The cookies to send, as `name=value`, with the longest paths first. A name that the request has itself is left out.
  func pairs(for request: TransportRequest) -> [String] {
    let site = CookieSite(request)
    let ownNames = Set(request.headers.cookies.map(\.name))
    let entries = state.withLock { state in
      site.domains.flatMap { state.candidates(for: $0, path: request.url.path) }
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
      guard let cookie = JarCookie(setCookie: line, from: site) else { continue }
      state.withLock { state in
        let shadowsSecureOne =
          !site.isSecure
          && site.domains.contains { domain in
            ["/", cookie.path].contains { state.entries[domain]?[$0]?[cookie.name]?.cookie.isSecure == true }
          }
        if !shadowsSecureOne { state.set(cookie) }
      }
    }
  }
}
