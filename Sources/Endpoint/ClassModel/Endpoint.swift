import EndpointCore

/// Describes one request, and parses its response into a `Payload`.
///
/// The URL is `serverUrl/pathPrefix/objId/pathSuffix?query`. Every part is text and is escaped, so a URL that
/// is already encoded goes in `serverUrl` alone. Describing never fails: a bad part fails the load.
///
/// A `.` or `..` segment or a line break in a part fails the load as `invalidRequest`, and so does an empty
/// `objId`. `jsonParams` may be nested 500 deep. An empty dictionary is no body. A response with no media type or
/// no body is not checked against `mimeTypes`.
///
/// ```swift
/// let api = try EndpointClient(baseURL: "https://shop.internal/v1")
/// let receipt = Endpoint<String>(pathPrefix: "orders", objId: "17", pathSuffix: "receipt")
/// print(try await api.load(receipt))
/// ```
///
/// As it is, it gives a `String`, `Data` or `Void`. Otherwise use ``CodableEndpoint`` or ``FileDownloadEndpoint``, or subclass and override ``parse(data:page:)``.
open class Endpoint<Payload>: Equatable, CustomStringConvertible, CustomReflectable {
  /// The start of the URL. Nil uses the controller's default.
  public var serverUrl: URL?
  /// The path after the server's. Slashes separate its segments.
  public var pathPrefix: String
  /// The method.
  public var method: EndpointHttpMethod
  /// One path segment, whatever it holds.
  public var objId: String?
  /// The path after `objId`.
  public var pathSuffix: String?
  /// Query parameters, sent in the order of their names.
  public var queryParams: [String: String]
  /// Fields to send as a URL-encoded form.
  public var formParams: [String: String]
  /// Values to send as a JSON object.
  public var jsonParams: [String: Any]
  /// Headers. They win over the controller's and over the defaults.
  public var headers: [String: String]
  /// The body's `Content-Type`, if not the usual one for its kind.
  public var contentType: String?
  /// The user name for Basic authentication.
  public var username: String?
  /// The password for Basic authentication.
  public var password: String?
  /// Bytes to send as they are.
  public var body: Data?
  /// Reads and writes the dates in JSON. Without it they are RFC 3339.
  public var dateFormatter: DateFormatter?
  /// Whether to post no events for this endpoint.
  public var failSilently: Bool
  /// Timeouts, TLS and other options, merged over the transport's.
  public var options: TransferOptions

  // These stay internal, so that a subclass may have members with the obvious names.
  @exclusivity(unchecked) final var extras: EndpointExtras
  @exclusivity(unchecked) final var acceptedStatuses: StatusCodeSet
  /// Nil means JSON for a load, and anything for a download or a stream.
  @exclusivity(unchecked) final var chosenTypes: [String]?

  /// The response types to accept, such as `text/csv`, `text/*` or `*/*`. They are also sent as `Accept`.
  public var mimeTypes: [String] {
    get { chosenTypes ?? [MediaType.json] }
    set { chosenTypes = newValue }
  }

  /// The statuses that count as success.
  public var statusCodes: [Int] {
    get { acceptedStatuses.codes }
    set { acceptedStatuses = StatusCodeSet(newValue) }
  }

  /// Another spelling of ``formParams``.
  public var formData: [String: String] {
    get { formParams }
    set { formParams = newValue }
  }

  /// Describes a request. Its body is at most one of `formParams`, `jsonParams`, `json`, `body` and `upload`.
  ///
  /// - Parameters:
  ///   - serverUrl: The start of the URL. Nil uses the controller's default.
  ///   - pathPrefix: The path after the server's. Slashes separate its segments.
  ///   - method: The method.
  ///   - objId: One path segment, whatever it holds.
  ///   - pathSuffix: The path after `objId`.
  ///   - queryParams: Query parameters, sent in the order of their names.
  ///   - queryItems: Parameters that go after those, in order. A name may repeat.
  ///   - formParams: Fields to send as a URL-encoded form.
  ///   - formData: Another spelling of `formParams`.
  ///   - jsonParams: Values to send as a JSON object.
  ///   - json: Any `Encodable` to send as JSON.
  ///   - headers: Headers, which win over the controller's.
  ///   - mimeTypes: The response types to accept. The default is JSON, and any type for `Endpoint<String>`.
  ///   - contentType: The body's `Content-Type`, if not the usual one for its kind.
  ///   - statusCodes: The statuses that count as success. The default is 200..<300.
  ///   - username: The user name for Basic authentication.
  ///   - password: The password for Basic authentication.
  ///   - body: Bytes to send as they are.
  ///   - upload: A file, a sequence, a multipart form or a gzipped body.
  ///   - dateFormatter: Reads and writes the dates in JSON. Without it they are RFC 3339.
  ///   - decoder: Replaces the client's JSON decoder.
  ///   - encoder: Replaces the client's JSON encoder.
  ///   - failSilently: Whether to post no events for this endpoint.
  ///   - options: Timeouts, TLS and other options, merged over the transport's.
  public init(
    serverUrl: URL? = nil, pathPrefix: String = "", method: EndpointHttpMethod = .get, objId: String? = nil,
    pathSuffix: String? = nil, queryParams: [String: String]? = nil, queryItems: [URLQueryItem] = [],
    formParams: [String: String]? = nil, formData: [String: String]? = nil, jsonParams: [String: Any]? = nil,
    json: (any Encodable)? = nil, headers: [String: String]? = nil, mimeTypes: [String]? = nil,
    contentType: String? = nil, statusCodes: (any Collection<Int>)? = nil, username: String? = nil,
    password: String? = nil, body: Data? = nil, upload: RequestBody? = nil,
    dateFormatter: DateFormatter? = nil,
    decoder: (any JSONBodyDecoder)? = nil, encoder: (any JSONBodyEncoder)? = nil, failSilently: Bool = false,
    options: TransferOptions = TransferOptions()
  ) {
    self.serverUrl = serverUrl
    self.pathPrefix = pathPrefix
    self.method = method
    self.objId = objId
    self.pathSuffix = pathSuffix
    self.queryParams = queryParams ?? [:]
    self.formParams = formData.map { $0.merging(formParams ?? [:]) { $1 } } ?? formParams ?? [:]
    self.jsonParams = jsonParams ?? [:]
    self.headers = headers ?? [:]
    self.contentType = contentType
    self.username = username
    self.password = password
    self.body = body
    self.dateFormatter = dateFormatter
    self.failSilently = failSilently
    self.options = options
    chosenTypes = mimeTypes
    acceptedStatuses = statusCodes.map { StatusCodeSet($0) } ?? .successful
    extras = EndpointExtras(
      queryItems: queryItems, json: json, upload: upload, coders: Coders(decoder: decoder, encoder: encoder))
    let isText = Payload.self == String.self || Payload.self == String?.self
    if isText && mimeTypes == nil && type(of: self) == Endpoint.self { chosenTypes = ["*/*"] }
  }

  /// The URL of a page, or nil if a part is invalid or there is no server.
  public func url(page: Int = 1, defaultServerUrl: URL? = nil) -> URL? {
    try? makeURL(page: page, defaultServer: defaultServerUrl.map(ServerURL.init) ?? ServerURL.current)
      .foundationURL
  }

  /// The request for a page, counted from 1, or nil if it is invalid. ``headers`` win over `extraHeaders`.
  ///
  /// A controller sends what an override returns, with this endpoint's options and upload.
  open func urlRequest(page: Int = 1, extraHeaders: [String: String] = [:]) -> URLRequest? {
    guard var request = try? makeRequest(page: page, defaultServer: ServerURL.current, isStream: false) else {
      return nil
    }
    let described = request
    let own = extraHeaders.isEmpty ? HeaderFields() : HeaderFields(headers)
    for (name, value) in extraHeaders.sorted(by: { $0.key < $1.key }) where own[name] == nil {
      let hasOwnCredentials = name.equalsIgnoringCase("Authorization") && hasCredentials(request.url)
      if !hasOwnCredentials { request.headers[name] = value }
    }
    guard let converted = try? request.makeURLRequest() else { return nil }
    // An override may have passed headers of its own.
    if extraHeaders == SubclassCall.current?.extraHeaders {
      SubclassCall.current?.note(described, of: self, convertedTo: converted)
    }
    return converted
  }

  /// Turns the body of an accepted response into the payload.
  ///
  /// Here, `Endpoint<Data>` returns the bytes, `Endpoint<String>` their text, and `Endpoint<Void>` ignores them.
  /// Any other payload throws.
  /// A `DecodingError` reaches the caller as a `ResponseError`; any other error, as it is.
  open func parse(data: Data, page: Int = 1) throws -> Payload {
    if Payload.self == Data.self { return unsafeBitCast(data, to: Payload.self) }
    if let nothing = () as? Payload, Payload.self == Void.self { return nothing }
    if let payload = try (Payload.self as? any PlainPayload.Type)?.init(plainBody: data) as? Payload {
      return payload
    }
    throw Self.unparsable.sent(true)
  }

  private static var unparsable: TransportError {
    .invalidRequest(
      "Endpoint<\(Payload.self)> cannot parse: use CodableEndpoint for JSON, or subclass it and override parse(data:page:)"
    )
  }

  /// Refuses a load whose response could only be thrown away. A subclass may know better.
  func checkParsable(as request: TransportRequest) throws(TransportError) {
    guard Payload.self != Data.self, Payload.self != Void.self, type(of: self) == Endpoint.self else {
      return
    }
    guard Payload.self is any PlainPayload.Type else { throw Self.unparsable.located(at: request) }
  }

  /// Whether the two are of one class and describe the same request.
  public static func == (left: Endpoint, right: Endpoint) -> Bool {
    left === right || (type(of: left) == type(of: right) && left.identity == right.identity)
  }

  /// The method and the redacted URL.
  open var description: String {
    let url = try? makeURL(page: 1, defaultServer: ServerURL.current).redacted(
      by: RedactionRule(hidesPath: options.hasSecretPath == true, names: options.redaction))
    return "\(method) \(url ?? (options.hasSecretPath == true ? "REDACTED" : pathPrefix.printable))"
  }

  /// Hides credentials and bodies from `dump`.
  public var customMirror: Mirror { Mirror(self, children: [], ancestorRepresentation: .suppressed) }

  /// False for a user's subclass, whose `urlRequest` must be asked.
  var isLibraryClass: Bool { type(of: self) == Endpoint.self }

  /// Only a download has one.
  func makeDownload() throws(TransportError) -> FileDownload? { nil }

  /// Only a download is asked. Nil means that the destination is up to date.
  func prepareFile(_ file: StagedFile?, page: Int) throws -> Payload { try parse(data: Data(), page: page) }

  var identity: [AnyHashable?] {
    [
      serverUrl, pathPrefix, method, objId, pathSuffix, queryParams, extras.queryItems, formParams, headers,
      mimeTypes,
      contentType, statusCodes, username, password, body, failSilently, options, dateFormatter?.dateFormat,
      // A body that is streamed or invalid cannot be compared, so such an endpoint equals only itself.
      (try? makeBody().map { $0.data ?? Data(UUID().uuidString.utf8) } ?? Data())
        ?? Data(UUID().uuidString.utf8),
    ]
  }
}

/// The arguments of an endpoint that have no public property.
struct EndpointExtras {
  let queryItems: [URLQueryItem]
  let json: (any Encodable)?
  let upload: RequestBody?
  let coders: Coders
}
