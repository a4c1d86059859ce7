import EndpointCore
import Foundation

/// A private HTTP cache (RFC 9111), for a `CurlTransport`. Copies of it share their entries.
///
/// An entry is served only to a request with the same credentials, custom headers, cookies and TLS settings.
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
