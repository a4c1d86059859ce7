import EndpointCore
import Foundation

/// A private HTTP cache (RFC 9111), for a `CurlTransport`. Copies of it share their entries.
///
/// An entry is served only to a request with the same credentials, custom headers, cookies and TLS settings.
///
/// A request's own `Cache-Control` may say `no-cache`, `no-store`, `max-age`, `min-fresh`, `max-stale`,
/// `only-if-cached` or `stale-if-error`. A request with a `Range` or a condition of its own goes to the server. If
/// it brings another version, the stored one goes.
///
/// Concurrent misses for one entry make one request, if its answer comes fresh. The others go by themselves if it
/// fails. They wait only half a second for a body that has no length, or that its reader holds up.
///
/// Some things are never stored: a body that was cut, truncated, followed by trailers or without proof of its end;
/// `Set-Cookie`; a 401 or a 429; and a response that changes the jar's cookies for its URL. A stored error never
/// answers a retry.
///
/// ```swift
/// let transport = CurlTransport(cache: .directory("/var/cache/billing", maxBytes: 64 << 20))
/// let api = try EndpointClient(baseURL: "https://config.internal", transport: transport)
/// let flags: EndpointResponse<[String: Bool]> = try await api.get("flags")
/// print(flags.payload, flags.metrics.cache == .fresh)
/// ```
public struct ResponseCache: Sendable {
  /// What part the cache had in a response.
  public typealias Outcome = TransferMetrics.CacheOutcome

  /// Request headers that do not say who is asking, so that requests which differ in them share entries.
  ///
  /// Standard headers, and the usual ones for tracing and request ids, need not be named. `Vary` still holds.
  public var ignoredHeaders: Set<String> = []
  /// Whether a response with only a `Last-Modified` is fresh for a tenth of its age, up to a day. The default is false.
  public var guessesFreshness: Bool = false
  /// The clock that entries age on, for a test.
  public var clock: (any Clock<Duration>)? { didSet { time = clock.map { TimeSource($0) } ?? .system } }

  private(set) var time: TimeSource = .system
  let store: any CacheStore
  let fills: CacheFills = CacheFills()

  /// A cache in memory. The entries that were used longest ago make room for new ones.
  public static func memory(maxBytes: Int) -> ResponseCache {
    ResponseCache(store: MemoryStore(maxBytes: maxBytes))
  }

  /// A cache in a folder, which is made if need be. It outlasts the process, and several processes may share it.
  ///
  /// Entries are counted in blocks of 4 KiB, and those used longest ago make room. Streams and downloads that are
  /// being copied may take as much again in each process. Any of the processes may be killed. While another holds
  /// the folder's lock, loads go on uncached. A damaged entry is a miss. A full disk fails no load, and gives a
  /// warning. `validate()` reports a folder that cannot be used.
  public static func directory(_ path: String, maxBytes: Int) -> ResponseCache {
    ResponseCache(store: FolderStore(path: path, maxBytes: maxBytes))
  }

  /// The same for a file URL.
  public static func directory(_ url: URL, maxBytes: Int) -> ResponseCache {
    directory(url.path(percentEncoded: false), maxBytes: maxBytes)
  }

  /// Removes every entry.
  public func removeAll() async throws {
    fills.spoilAll()
    try await store.removeAll()
  }

  /// Why it cannot be used, if so.
  package func findProblem() async -> ConfigurationError.Problem? {
    guard store.room.maxBytes > 0 else {
      return ConfigurationError.Problem("cache", "maxBytes must be above zero")
    }
    do {
      try await store.check()
      return nil
    } catch {
      return ConfigurationError.Problem("cache", "\(error)")
    }
  }
}
