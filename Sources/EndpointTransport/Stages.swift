import EndpointCache
import EndpointCore

/// The stages between a transport's decorators and what makes its hops.
package struct Stages: Sendable {
  package let transport: Attempt
  private let bottom: any HTTPTransport
  private let cache: ResponseCache?
  private let identities: IdentityRule

  /// `bottom` exchanges one request for one response, whose body is in memory or a stream.
  package init(
    above bottom: any HTTPTransport, context: TransportContext = TransportContext(),
    cache: ResponseCache? = nil
  ) {
    var context = context
    context.fallback = cache == nil ? nil : StaleFallback()
    self.bottom = bottom
    self.cache = cache
    identities = IdentityRule(transport: context, ignoring: cache?.ignoredHeaders ?? [])
    transport = Self.list(above: bottom, cache: cache, identities: identities, decorateHops: { _ in nil })
  }

  /// The same stages, with a user's decorator around each hop.
  package func decoratingHops(_ decorate: (any HTTPTransport) -> any HTTPTransport) -> Attempt {
    Self.list(above: bottom, cache: cache, identities: identities, decorateHops: decorate)
  }

  /// Every stage, from the last to the first. Each calls the one before it in this list.
  private static func list(
    above bottom: any HTTPTransport, cache: ResponseCache?, identities: IdentityRule,
    decorateHops: (any HTTPTransport) -> (any HTTPTransport)?
  ) -> Attempt {
    let context = identities.transport
    // The gate asks the hooks that pace and sign what really goes out.
    var hop = Hop(bottom, doing: .passGate, in: context)
    // The cache answers, or stores.
    if let cache {
      hop = Hop(CacheStage(cache, next: hop, identities: identities), doing: [], in: context)
    }
    // Observers and the jar add their headers.
    hop = hop.adding(.complete)
    // A user's decorator sees each hop.
    if let decorated = decorateHops(CheckedHop(hop)) {
      hop = Hop(decorated, doing: [], in: context)
    }
    // gzip, deflate, brotli and zstd are undone.
    let decoding = Decoding(next: hop, transport: context)
    // Redirects are followed.
    let redirects = Redirects(next: decoding, transport: context)
    // A download is resumed, written and verified.
    let download = DownloadStage(next: redirects, identities: identities)
    // The attempt is checked and logged.
    return Attempt(next: download, above: hop)
  }
}
