/// Settings for a transport or for one endpoint.
///
/// They merge field by field, nested ones too: endpoint over transport over defaults. A nil field inherits.
///
/// ```swift
/// let transport = CurlTransport(options: TransferOptions(maxBodyBytes: 1 << 20))
/// let api = try EndpointClient(baseURL: "https://billing.internal", transport: transport)
/// try await api.get("export", options: TransferOptions(maxBodyBytes: 100 << 20))
/// ```
public struct TransferOptions: Hashable, Sendable {
  /// All but the timeouts.
  private struct Fields: Hashable, Sendable {
    var tls: TLSOptions = TLSOptions()
    var proxy: ProxyOptions?
    var unixSocket: String?
    var maxRedirects: Int?
    var maxBodyBytes: Int?
    var maxHeaderBytes: Int?
    var truncateBodyAt: Int?
    var followsRedirects: Bool?
    var allowsInsecureRedirects: Bool?
    var decompresses: Bool?
    var minimumRate: MinimumRate?
    var connection: ConnectionOptions = ConnectionOptions()
    var addressPolicy: AddressPolicy?
    var keepsCookies: Bool?
    var isSafeToRepeat: Bool?
    var hasSecretPath: Bool?
    var trace: TraceOptions?
    var cache: CacheOptions = CacheOptions()
    var redaction: Redaction = Redaction()
  }

  private static let noFields: CopyOnWrite<Fields> = CopyOnWrite(Fields())

  // Each is nil while nothing in it is set. The timeouts are apart, as many requests set nothing else.
  private var ownTimeouts: CopyOnWrite<Timeouts>?
  private var ownFields: CopyOnWrite<Fields>?

  private var fields: Fields {
    _read {
      let present = ownFields ?? Self.noFields
      yield present.value
    }
    _modify {
      var changed = ownFields.take() ?? Self.noFields
      defer { ownFields = changed == Self.noFields ? nil : changed }
      yield &changed.value
    }
  }

  /// Inherits everything.
  public init() {}

  /// Sets some options and inherits the rest.
  ///
  /// - Parameters:
  ///   - timeouts: The time limit of each phase.
  ///   - tls: Trust, identity and handshake settings.
  ///   - proxy: The proxy. By default the environment's.
  ///   - unixSocket: A socket's path to connect to instead of the URL's host.
  ///   - maxRedirects: How many redirects to follow. By default 10.
  ///   - maxBodyBytes: The largest body. By default 64 MiB in memory, and no limit for a file or a stream.
  ///   - maxHeaderBytes: The most header bytes in a response. By default 256 KiB.
  ///   - truncateBodyAt: Keeps only this much of a body in memory, instead of failing.
  ///   - followsRedirects: If false, a 3xx is the response.
  ///   - allowsInsecureRedirects: Whether a redirect may lead from https to http.
  ///   - decompresses: If false, a compressed body stays compressed.
  ///   - minimumRate: The slowest that a body may move.
  ///   - connection: How connections are made and kept.
  ///   - addressPolicy: The addresses that may be connected to.
  ///   - keepsCookies: Whether to use the transport's cookie jar.
  ///   - isSafeToRepeat: Whether `retrying` may repeat a request that the server may have seen.
  ///   - hasSecretPath: Whether to hide the URL's path in logs and errors.
  ///   - trace: Whether to write what goes over the wire.
  ///   - cache: How to use the transport's cache.
  ///   - redaction: Names whose values errors and logs show or hide.
  public init(
    timeouts: Timeouts? = nil,
    tls: TLSOptions? = nil,
    proxy: ProxyOptions? = nil,
    unixSocket: String? = nil,
    maxRedirects: Int? = nil,
    maxBodyBytes: Int? = nil,
    maxHeaderBytes: Int? = nil,
    truncateBodyAt: Int? = nil,
    followsRedirects: Bool? = nil,
    allowsInsecureRedirects: Bool? = nil,
    decompresses: Bool? = nil,
    minimumRate: MinimumRate? = nil,
    connection: ConnectionOptions? = nil,
    addressPolicy: AddressPolicy? = nil,
    keepsCookies: Bool? = nil,
    isSafeToRepeat: Bool? = nil,
    hasSecretPath: Bool? = nil,
    trace: TraceOptions? = nil,
    cache: CacheOptions? = nil,
    redaction: Redaction? = nil
  ) {
    if let timeouts { self.timeouts = timeouts }
    // Comparing with nil would copy it.
    let hasTLS = if case .some = tls { true } else { false }
    let hasRoute =
      hasTLS || proxy != nil || unixSocket != nil || connection != nil || addressPolicy != nil
    let hasLimit =
      maxRedirects != nil || maxBodyBytes != nil || maxHeaderBytes != nil || truncateBodyAt != nil
      || minimumRate != nil
    let flag =
      followsRedirects ?? allowsInsecureRedirects ?? decompresses ?? keepsCookies ?? isSafeToRepeat
      ?? hasSecretPath
    guard hasRoute || hasLimit || flag != nil || trace != nil || cache != nil || redaction != nil else {
      return
    }
    fields = Fields(
      tls: tls ?? TLSOptions(),
      proxy: proxy,
      unixSocket: unixSocket,
      maxRedirects: maxRedirects,
      maxBodyBytes: maxBodyBytes,
      maxHeaderBytes: maxHeaderBytes,
      truncateBodyAt: truncateBodyAt,
      followsRedirects: followsRedirects,
      allowsInsecureRedirects: allowsInsecureRedirects,
      decompresses: decompresses,
      minimumRate: minimumRate,
      connection: connection ?? ConnectionOptions(),
      addressPolicy: addressPolicy,
      keepsCookies: keepsCookies,
      isSafeToRepeat: isSafeToRepeat,
      hasSecretPath: hasSecretPath,
      trace: trace,
      cache: cache ?? CacheOptions(),
      redaction: redaction ?? Redaction())
  }

  /// The time limits.
  public var timeouts: Timeouts {
    get { ownTimeouts?.value ?? Timeouts() }
    set { ownTimeouts = newValue == Timeouts() ? nil : CopyOnWrite(newValue) }
  }

  /// Trust, identity and handshake settings.
  public var tls: TLSOptions {
    get { fields.tls }
    set { fields.tls = newValue }
  }

  /// The proxy. The default is ``ProxyOptions/environment``.
  public var proxy: ProxyOptions? {
    get { fields.proxy }
    set { fields.proxy = newValue }
  }

  /// The path of a unix socket to connect to instead of the URL's host.
  public var unixSocket: String? {
    get { fields.unixSocket }
    set { fields.unixSocket = newValue }
  }

  /// How many redirects to follow before failing with `redirect`. The default is 10.
  public var maxRedirects: Int? {
    get { fields.maxRedirects }
    set { fields.maxRedirects = newValue }
  }

  /// The largest body to accept, after decompression.
  ///
  /// The default is 64 MiB in memory, and no limit for a file or a stream.
  public var maxBodyBytes: Int? {
    get { fields.maxBodyBytes }
    set { fields.maxBodyBytes = newValue }
  }

  /// The most header bytes to accept in a response. The default is 256 KiB.
  ///
  /// libcurl takes at most 300 KiB, 100 KB in a line and, in newer versions, 5,000 lines.
  public var maxHeaderBytes: Int? {
    get { fields.maxHeaderBytes }
    set { fields.maxHeaderBytes = newValue }
  }

  /// Keeps only this many bytes of a body in memory, and marks the response as truncated instead of failing.
  public var truncateBodyAt: Int? {
    get { fields.truncateBodyAt }
    set { fields.truncateBodyAt = newValue }
  }

  /// Whether to follow redirects. If false, a 3xx is the response. The default is true.
  public var followsRedirects: Bool? {
    get { fields.followsRedirects }
    set { fields.followsRedirects = newValue }
  }

  /// Whether a redirect may lead from https to http. The default is false.
  public var allowsInsecureRedirects: Bool? {
    get { fields.allowsInsecureRedirects }
    set { fields.allowsInsecureRedirects = newValue }
  }

  /// Whether to undo a `Content-Encoding`. If false, the body is the stored bytes. The default is true.
  ///
  /// gzip, deflate, brotli and zstd are decoded with the libraries that libcurl has loaded, on the task that reads
  /// the body. The response then has no `Content-Encoding` or `Content-Length`. An unknown coding, such as a
  /// charset in the wrong header, is ignored. Several gzip members or zstd frames are all read.
  ///
  /// - A compressed body that is cut short is `interrupted`, even inside intact framing.
  /// - One that is damaged, followed by other bytes, in a coding that this libcurl lacks, or compressed by a
  ///   `Transfer-Encoding` is `invalidResponse`.
  /// - More than five codings, or inner layers of over 16 MiB that hold next to nothing, are `tooLarge`.
  ///
  /// `maxBodyBytes` and `truncateBodyAt` count decoded bytes, and `minimumRate` those on the wire. `total` covers
  /// the decoding. A body that is being read holds its coding's window: 32 KiB for gzip, and up to 16 MiB for
  /// brotli and 8 MiB for zstd. A wider zstd window is refused (RFC 9659).
  public var decompresses: Bool? {
    get { fields.decompresses }
    set { fields.decompresses = newValue }
  }

  /// The slowest that a body may move. The default is no limit.
  public var minimumRate: MinimumRate? {
    get { fields.minimumRate }
    set { fields.minimumRate = newValue }
  }

  /// How connections are made and kept.
  public var connection: ConnectionOptions {
    get { fields.connection }
    set { fields.connection = newValue }
  }

  /// The addresses that may be connected to. The default is ``AddressPolicy/any``.
  public var addressPolicy: AddressPolicy? {
    get { fields.addressPolicy }
    set { fields.addressPolicy = newValue }
  }

  /// Whether to use the transport's in-memory cookie jar. The default is false.
  ///
  /// A request's own `Cookie` header goes after the jar's cookies, in the same line. It replaces the jar's cookie
  /// of the same name, and is not stored. A request's own `Host` header names the host for its cookies.
  ///
  /// The jar holds 16 MiB, and 1 MiB for one domain. The cookies that were set longest ago make room. A
  /// `Set-Cookie` line is dropped if it is over 64 KiB, is not UTF-8, or is for another site. Where libcurl has
  /// libpsl, so is one for a public suffix such as `co.uk`.
  public var keepsCookies: Bool? {
    get { fields.keepsCookies }
    set { fields.keepsCookies = newValue }
  }

  /// Whether `retrying` may repeat a request that the server may have seen.
  ///
  /// The default is true for idempotent methods and for requests with an `Idempotency-Key`.
  public var isSafeToRepeat: Bool? {
    get { fields.isSafeToRepeat }
    set { fields.isSafeToRepeat = newValue }
  }

  /// Whether to hide the URL's path in logs, errors and events, as a webhook needs. The default is false.
  public var hasSecretPath: Bool? {
    get { fields.hasSecretPath }
    set { fields.hasSecretPath = newValue }
  }

  /// Whether to trace requests on the wire. The default is what `ENDPOINT_TRACE` says, which also overrides ``TraceOptions/off``.
  public var trace: TraceOptions? {
    get { fields.trace }
    set { fields.trace = newValue }
  }

  /// How the transport's cache is used, if it has one.
  public var cache: CacheOptions {
    get { fields.cache }
    set { fields.cache = newValue }
  }

  /// Names whose values errors, logs and traces show or hide. They are added to those that are inherited.
  public var redaction: Redaction {
    get { fields.redaction }
    set { fields.redaction = newValue }
  }

  /// These options, with the fields they leave nil taken from `base`.
  public func merged(over base: TransferOptions) -> TransferOptions {
    var merged =
      ownFields == nil ? base : base.ownFields == nil ? self : Self.merging(fields, over: base.fields)
    merged.ownTimeouts = ownTimeouts ?? base.ownTimeouts
    if ownTimeouts != nil && base.ownTimeouts != nil {
      merged.timeouts = timeouts.merged(over: base.timeouts)
    }
    return merged
  }

  private static func merging(_ own: Fields, over base: Fields) -> TransferOptions {
    var merged = TransferOptions(
      tls: own.tls.merged(over: base.tls),
      proxy: own.proxy ?? base.proxy,
      unixSocket: own.unixSocket ?? base.unixSocket,
      maxRedirects: own.maxRedirects ?? base.maxRedirects,
      maxBodyBytes: own.maxBodyBytes ?? base.maxBodyBytes,
      maxHeaderBytes: own.maxHeaderBytes ?? base.maxHeaderBytes,
      truncateBodyAt: own.truncateBodyAt ?? base.truncateBodyAt,
      followsRedirects: own.followsRedirects ?? base.followsRedirects,
      allowsInsecureRedirects: own.allowsInsecureRedirects ?? base.allowsInsecureRedirects,
      decompresses: own.decompresses ?? base.decompresses,
      minimumRate: own.minimumRate ?? base.minimumRate,
      connection: own.connection.merged(over: base.connection),
      addressPolicy: own.addressPolicy ?? base.addressPolicy,
      keepsCookies: own.keepsCookies ?? base.keepsCookies,
      isSafeToRepeat: own.isSafeToRepeat ?? base.isSafeToRepeat,
      hasSecretPath: own.hasSecretPath ?? base.hasSecretPath,
      redaction: own.redaction.merged(over: base.redaction))
    if let trace = own.trace ?? base.trace { merged.trace = trace }
    if own.cache != CacheOptions() || base.cache != CacheOptions() {
      merged.cache = own.cache.merged(over: base.cache)
    }
    return merged
  }

  package var isEmpty: Bool { ownTimeouts == nil && ownFields == nil }
  package var hasTimeouts: Bool { ownTimeouts != nil }
  package var hasOnlyTimeouts: Bool { ownFields == nil }
  package var total: Duration? { ownTimeouts?.value.total }

  package var withoutTimeouts: TransferOptions {
    var rest = self
    rest.ownTimeouts = nil
    return rest
  }
}
