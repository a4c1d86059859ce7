/// A load, an attempt or a hop, as a ``LoadObserver`` sees it. Nothing in it is secret.
public struct LoadStep: Sendable, CustomStringConvertible, CustomReflectable {
  /// Which of the three it is.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// The kind's name.
    public let description: String

    /// One call, from its start until its result is parsed, its file is in place, or its stream has ended.
    public static var load: Kind { Kind(description: "load") }
    /// One try at it, with its redirects.
    public static var attempt: Kind { Kind(description: "attempt") }
    /// One request and its response. The cache may answer it, which `metrics.cache` then says.
    public static var hop: Kind { Kind(description: "hop") }
  }

  /// How a step ended.
  public struct Outcome: Sendable {
    /// The response's status, if one came. A stream may have both a status and an error.
    public let statusCode: Int?
    /// What the step failed with. For a load, that includes a status that was not accepted and a body that did not parse.
    public let error: (any Error)?
    /// The phases, bytes and connection. A load has those of its last attempt.
    public let metrics: TransferMetrics?
    let nanoseconds: Nanoseconds

    /// From the step's start to its end. A load's includes the waits between attempts.
    public var duration: Duration { .nanoseconds(nanoseconds) }
  }

  /// Which of the three it is.
  public let kind: Kind
  /// The same for all steps of one load, and different for each load of the process. A trace shows it too.
  public let loadID: UInt64
  /// For a hop, how many its load has made before it, whether for a redirect or a retry. Otherwise zero.
  public let earlierHopCount: Int
  var request: TransportRequest

  /// The method.
  public var method: RequestMethod { request.method }
  /// The URL, redacted. A hop has its own.
  public var url: String { request.redactedURL }
  /// That URL's scheme, host and port.
  public var origin: Origin { request.url.origin }
  /// The load's ``TransportRequest/route``.
  public var route: String? { request.route }
  /// The load's ``TransportRequest/tags``.
  public var tags: [String: String] { request.tags }
  /// Which attempt this is or belongs to, from 1. A load has that of its start.
  public var attempt: Int { request.attempt }
  /// Where the body is going.
  public var destination: TransportRequest.Destination {
    request.isDownload ? .file : request.destination
  }

  /// Sets a header of this hop alone, in place of any of that name. It does nothing for a load or an attempt.
  ///
  /// The header is set before the cache looks and the signer signs. Once a redirect or a paging link has led to
  /// another origin, it stays behind unless `crossesOrigins` is true. That may be any server, so look at ``origin`` first.
  public mutating func setHeader(_ name: String, to value: String, crossesOrigins: Bool = false) {
    if kind == .hop && (crossesOrigins || !request.hasCrossedOrigins) { request.headers[name] = value }
  }

  /// The kind, the method and the redacted URL.
  public var description: String { "\(kind) \(request)" }
  /// Hides the request from `dump`.
  public var customMirror: Mirror { Mirror(self, children: []) }
}
