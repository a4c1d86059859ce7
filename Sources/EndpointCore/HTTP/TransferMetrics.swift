/// Where one attempt's time went, and what carried it.
///
/// Each phase is summed over the attempt's redirects, and is zero if it did not happen.
public struct TransferMetrics: Sendable, Equatable {
  package struct Spans: Sendable, Equatable {
    package var queue: Nanoseconds = 0
    package var resolve: Nanoseconds = 0
    package var connect: Nanoseconds = 0
    package var tlsHandshake: Nanoseconds = 0
    package var upload: Nanoseconds = 0
    package var firstByte: Nanoseconds = 0
    package var download: Nanoseconds = 0

    package init() {}
  }

  package var spans: Spans = Spans()

  /// Waiting for a free connection.
  public var queue: Duration { .nanoseconds(spans.queue) }
  /// Looking up the host's name.
  public var resolve: Duration { .nanoseconds(spans.resolve) }
  /// Opening the TCP connection.
  public var connect: Duration { .nanoseconds(spans.connect) }
  /// The TLS handshake, with any proxy's tunnel before it.
  public var tlsHandshake: Duration { .nanoseconds(spans.tlsHandshake) }
  /// Sending the request's body.
  public var upload: Duration { .nanoseconds(spans.upload) }
  /// From the end of the request to the start of the response.
  public var firstByte: Duration { .nanoseconds(spans.firstByte) }
  /// Receiving the response.
  public var download: Duration { .nanoseconds(spans.download) }
  /// All of the above.
  public var total: Duration { queue + resolve + connect + tlsHandshake + upload + firstByte + download }

  /// Body bytes sent, to each hop.
  public package(set) var bytesSent: Int64 = 0
  /// Body bytes received, after decompression.
  public package(set) var bytesReceived: Int64 = 0
  /// The redirects followed.
  public package(set) var redirectCount: Int = 0
  /// The IP address of the server, or of the proxy in between.
  public package(set) var peerAddress: String?
  /// The version of the response.
  public package(set) var httpVersion: WireVersion?
  /// Whether the connection was already open.
  public package(set) var isConnectionReused: Bool = false

  /// What part the cache had in it. Nil without a cache, and for a request that no cache serves, such as a POST.
  public package(set) var cache: CacheOutcome?
  /// The last hop's TLS, if ``TLSOptions/recordsDetails`` is set. A handshake that failed has what was known by then.
  public package(set) var tls: TLSDetails?

  /// True if the cache answered. Such a response says nothing about the server's health.
  package var isFromCacheAlone: Bool = false

  /// Metrics with nothing measured.
  public init() {}

  /// A hop's metrics, with the time and the upload of the hops before it.
  func following(_ earlier: TransferMetrics) -> TransferMetrics {
    var sum = self
    sum.spans.queue += earlier.spans.queue
    sum.spans.resolve += earlier.spans.resolve
    sum.spans.connect += earlier.spans.connect
    sum.spans.tlsHandshake += earlier.spans.tlsHandshake
    sum.spans.upload += earlier.spans.upload
    sum.spans.firstByte += earlier.spans.firstByte
    sum.spans.download += earlier.spans.download
    sum.bytesSent += earlier.bytesSent
    if earlier.cache == .stale { sum.cache = .stale }
    sum.redirectCount = earlier.redirectCount + 1
    return sum
  }
}

/// A version of HTTP.
public struct WireVersion: Hashable, Sendable, CustomStringConvertible {
  private let tenths: UInt8

  // swift-format-ignore: AlwaysUseLowerCamelCase
  /// HTTP/1.0.
  public static var http1_0: WireVersion { WireVersion(tenths: 10) }
  // swift-format-ignore: AlwaysUseLowerCamelCase
  /// HTTP/1.1.
  public static var http1_1: WireVersion { WireVersion(tenths: 11) }
  /// HTTP/2.
  public static var http2: WireVersion { WireVersion(tenths: 20) }

  /// Such as "HTTP/1.1".
  public var description: String { tenths < 20 ? "HTTP/1.\(tenths - 10)" : "HTTP/\(tenths / 10)" }
}
