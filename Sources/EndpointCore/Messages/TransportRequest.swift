import Foundation

/// One request and its load, on the way through the decorators to a transport.
///
/// Its description is redacted.
public struct TransportRequest: Sendable {
  /// Where the body of an accepted response is going. That of any other response is held in memory.
  public struct Destination: Hashable, Sendable, CustomStringConvertible {
    /// The destination's name.
    public let description: String

    /// The caller wants all of it at once.
    public static var memory: Destination { Destination(description: "memory") }
    /// The caller reads it as it arrives. It may never end, so do not wait for all of it.
    public static var stream: Destination { Destination(description: "stream") }
    /// It is a download, and may be larger than memory.
    public static var file: Destination { Destination(description: "file") }
  }

  package enum Delivery: Sendable {
    case memory
    case stream
    case file(FileDownload)
    /// A 101 hands over the connection.
    case upgrade
  }

  private struct Fields: Sendable {
    var method: RequestMethod
    var url: RequestURL
    var headers: HeaderFields
    var body: RequestBody?
    var options: TransferOptions
    var attempt: Int = 1
    var delivery: Delivery = .memory
    var acceptedStatuses: StatusCodeSet = .successful
    var acceptedTypes: [String] = []
    var hasCrossedOrigins: Bool = false
    var storedCookies: [String] = []
    var load: Load = Load()
  }

  private var fields: CopyOnWrite<Fields>

  /// The method.
  public var method: RequestMethod {
    get { fields.value.method }
    set { fields.value.method = newValue }
  }
  /// The URL, as it goes on the wire.
  public var url: RequestURL {
    get { fields.value.url }
    set { fields.value.url = newValue }
  }
  /// The headers. The transport adds `Host`, `User-Agent`, `Accept-Encoding` and the body's length.
  public var headers: HeaderFields {
    get { fields.value.headers }
    set { fields.value.headers = newValue }
    _modify { yield &fields.value.headers }
  }
  /// The body. A gzipped one sets `Content-Encoding`.
  public var body: RequestBody? {
    get { fields.value.body }
    set {
      let isGzipped = newValue?.isGzipped == true
      if isGzipped != (body?.isGzipped == true) { headers["Content-Encoding"] = isGzipped ? "gzip" : nil }
      fields.value.body = newValue
    }
  }
  /// The endpoint's options. The transport merges them over its own. A changed `total` counts from then on.
  public var options: TransferOptions {
    get { fields.value.options }
    set {
      if newValue.total != options.total { load.clock.noteNewTotal(newValue.total) }
      fields.value.options = newValue
    }
  }
  /// Which attempt this is, from 1.
  public var attempt: Int {
    get { fields.value.attempt }
    set { fields.value.attempt = newValue }
  }
  /// When the load's total time runs out. Setting it overrides ``Timeouts/total``, which holds while this is nil.
  ///
  /// A decorator that is still running 50 ms after the deadline is cancelled, and the load waits for it to return.
  /// If it then throws the cancellation, the load fails with `timeout == .total`. A response or an error of its own
  /// stands.
  ///
  /// A later limit extends the whole load. An earlier one bounds only what the transport, `retrying` and
  /// `authorizing` do with this request, so your decorator may still try another. It does not cancel a decorator of
  /// yours further down.
  public var deadline: ContinuousClock.Instant? {
    get { load.clock.deadline }
    set { load.clock.setDeadline(newValue) }
  }
  /// Labels of your own, such as a tenant or a job. They are never sent, and appear unredacted in the load's log entries.
  ///
  /// A request that a token source makes has the tag `fetchesCredential`.
  public var tags: [String: String] {
    get { load.tags }
    set { load.tags = newValue }
  }

  /// The path's template, such as `/v1/plans/{}`, which suits a metric's label. Nil unless a `RequestPath` literal gave
  /// the path, and also if the path is secret.
  public var route: String? { hidesPath ? nil : load.makeRoute?().map(PathTokens.masked) }

  /// Where the response's body is going. A transport may answer with a `body` or a `stream` in each case.
  public var destination: Destination {
    switch delivery {
    case .memory: .memory
    case .stream, .upgrade: .stream
    case .file: .file
    }
  }

  package var delivery: Delivery {
    get { fields.value.delivery }
    set { fields.value.delivery = newValue }
  }
  package var acceptedStatuses: StatusCodeSet {
    get { fields.value.acceptedStatuses }
    set { fields.value.acceptedStatuses = newValue }
  }
  /// Empty accepts any type.
  package var acceptedTypes: [String] {
    get { fields.value.acceptedTypes }
    set { fields.value.acceptedTypes = newValue }
  }
  /// Whether a redirect or a paging link has led away from the caller's origin, so that another server chose this URL.
  ///
  /// While it is true, only the likes of `Accept` and `Range` go out, whoever set the others. A decorator that has
  /// checked ``url`` and has a header for it sets this to false.
  public var hasCrossedOrigins: Bool {
    get { fields.value.hasCrossedOrigins }
    set { fields.value.hasCrossedOrigins = newValue }
  }
  /// The jar's cookies for this hop, as `name=value`. They are part of its identity.
  package var storedCookies: [String] {
    get { fields.value.storedCookies }
    set { fields.value.storedCookies = newValue }
  }
  package var load: Load {
    _read { yield fields.value.load }
    _modify { yield &fields.value.load }
  }

  /// Describes a request.
  public init(
    method: RequestMethod = .get, url: RequestURL, headers: HeaderFields = HeaderFields(),
    body: RequestBody? = nil, options: TransferOptions = TransferOptions()
  ) {
    fields = CopyOnWrite(Fields(method: method, url: url, headers: headers, body: body, options: options))
    if let type = body?.contentType, headers["Content-Type"] == nil { self.headers.add("Content-Type", type) }
    if body?.isGzipped == true && headers["Content-Encoding"] == nil {
      self.headers.add("Content-Encoding", "gzip")
    }

  }

  package var isDeliveredInMemory: Bool { if case .memory = delivery { true } else { false } }

  // From another module, going through `url` or `load` would copy all of it.
  package var origin: Origin { fields.value.url.origin }
  var bodyType: String? { fields.value.body?.contentType }
  package var isDownload: Bool { load.isDownload }
  package var progress: LoadProgress? { fields.value.load.progress }
  package var isRedirected: Bool { !fields.value.load.earlierHops.isEmpty }
  package var features: TransportContext.Features { fields.value.load.features }
  package var hasHooks: Bool { !fields.value.load.hooks.isEmpty }

  /// From another module, each change of `headers` or `load` in place allocates.
  package mutating func addHeader(_ name: String, _ value: String) { headers.add(name, value) }

  package mutating func set(body: RequestBody?, headers: HeaderFields) {
    (fields.value.body, fields.value.headers) = (body, headers)
  }

  package mutating func markAsCall(route: @escaping @Sendable () -> String?) {
    (load.makeRoute, load.isCall) = (route, true)
  }

  /// Where its entries go.
  package func log(in transport: TransportContext) -> LogRoute {
    LogRoute(fields.value.load.log, transport.log)
  }

  package var download: FileDownload? { if case .file(let download) = delivery { download } else { nil } }

  /// A copy that keeps none of the load's files or timers alive.
  package var withoutLoad: TransportRequest {
    var bare = TransportRequest(url: url, headers: headers, body: body)
    bare.inherit(redactionRule)
    bare.load.earlierHops = load.earlierHops
    return bare
  }

  /// Numbers it as its load's next attempt.
  package mutating func countAnotherAttempt() { attempt = load.progress?.countAttempt() ?? attempt }

  /// Sets `Authorization`, unless the request has one.
  package mutating func setBasicAuthorization(_ credentials: some Collection<UInt8>) {
    guard headers["Authorization"] == nil else { return }
    headers.add("Authorization", "Basic " + Data(credentials).base64EncodedString())
  }

  /// The request as it is sent, where a URL's user info is Basic credentials.
  package var withUserInfoAsHeader: TransportRequest {
    guard let userInfo = url.userInfo else { return self }
    var request = self
    request.setBasicAuthorization(
      PercentEncoding.decode(userInfo.utf8.contains(UInt8(ascii: ":")) ? userInfo : userInfo + ":"))
    return request
  }

  @inline(never) package func validate() throws(TransportError) {
    guard method.rawValue.isToken else {
      throw .invalidRequest("the method is empty or has an illegal character")
    }
    try headers.validate()
    if isUpgrade { try validateUpgrade() }
    guard let body else { return }
    if method == .head { throw .invalidRequest("a HEAD request cannot have a body") }

    if let problem = body.problem { throw .invalidRequest(problem) }
    try checkBoundary()
  }
}
