import EndpointCore

/// The part of a controller that does not depend on its server's error type.
final class Loader: Sendable {
  let pipeline: Pipeline
  let defaultServer: ServerURL?
  let token: BearerToken = BearerToken()
  let defaultHeaders: DefaultHeaders?

  init(pipeline: Pipeline, defaultServer: ServerURL?, defaultHeaders: DefaultHeaders?) {
    self.defaultHeaders = defaultHeaders
    self.pipeline = pipeline
    self.defaultServer = defaultServer
  }

  func makeRequest<Payload>(for endpoint: Endpoint<Payload>, page: Int, isStream: Bool = false) throws
    -> TransportRequest
  {
    do {
      if endpoint.dateFormatter != nil {
        // A download decodes nothing.
        let decoder =
          endpoint is FileDownloadEndpoint ? JSONCoding.plainDecoder : endpoint.extras.coders.decoder
        try pipeline.coders.checkTakesFormatter(
          besides: Coders(decoder: decoder, encoder: endpoint.extras.coders.encoder))
      }
      var request = try pipeline.coders.providing { try describe(endpoint, page: page, isStream: isStream) }
      request.adopt(pipeline.context)
      defaultHeaders?.apply(
        to: &request, besides: endpoint.headers,
        replacingAccept: endpoint.chosenTypes == nil ? .json : .wildcard,
        keepsContentType: endpoint.contentType != nil)
      if endpoint.extras.upload != nil { request.addBoundary() }
      return request
    } catch let error as TransportError {
      throw error.redacted(by: endpoint.options, in: pipeline.context)
    }
  }

  private func describe<Payload>(_ endpoint: Endpoint<Payload>, page: Int, isStream: Bool) throws
    -> TransportRequest
  {
    guard endpoint.isLibraryClass else { return try askSubclass(endpoint, page: page, isStream: isStream) }
    var request = try endpoint.makeRequest(page: page, defaultServer: defaultServer, isStream: isStream)
    request.adopt(pipeline.context)
    try token.attach(to: &request)
    return request
  }

  private func askSubclass<Payload>(_ endpoint: Endpoint<Payload>, page: Int, isStream: Bool) throws
    -> TransportRequest
  {
    let tokenValue =
      token.isPresent
      ? (try? endpoint.makeURL(page: page, defaultServer: defaultServer)).flatMap {
        token.peek(for: $0.origin)
      } : nil
    let offered = tokenValue.map { OfferedToken($0, besideHeaders: endpoint.headers) }
    let extraHeaders = tokenValue.map { ["Authorization": $0] } ?? [:]
    let call = SubclassCall(defaultServer: defaultServer, extraHeaders: extraHeaders)
    let answer = SubclassCall.$current.withValue(call) {
      endpoint.urlRequest(page: page, extraHeaders: extraHeaders)
    }
    // Left there, it would pass for the endpoint's own at the next load.
    if let name = offered?.nameOfCopy(in: endpoint.headers) { endpoint.headers[name] = nil }
    if !isStream, let answer, var request = call.request(of: endpoint, unchangedIn: answer) {
      if request.options != endpoint.options { request.options = endpoint.options }
      endpoint.applyExpectations(to: &request, isStream: false)
      offered?.removeCopy(from: &request.headers)
      request.adopt(pipeline.context)
      try token.attach(to: &request)
      return request
    }
    let described = Result {
      try endpoint.makeRequest(page: page, defaultServer: defaultServer, isStream: isStream)
    }
    let original = try? described.get()
    guard let answer else {
      _ = try described.get().makeURLRequest()
      try HeaderFields(extraHeaders).validate()
      throw TransportError.invalidRequest("\(type(of: endpoint)).urlRequest(page:extraHeaders:) returned nil")
    }
    var request = try TransportRequest(answer, editing: original)
    request.options = request.options.merged(over: endpoint.options)
    endpoint.applyExpectations(to: &request, isStream: isStream)
    if isStream, endpoint.chosenTypes == nil, request.headers["Accept"] == MediaType.json {
      request.headers["Accept"] = nil
    }
    // The override may have changed the server, so where the token goes is decided anew.
    if offered == nil || request.headers["Authorization"] == tokenValue {
      offered?.removeCopy(from: &request.headers)
      request.adopt(pipeline.context)
      try token.attach(to: &request)
    }
    return request
  }

  nonisolated(nonsending) func load<Payload, Value>(
    _ endpoint: Endpoint<Payload>, _ request: inout TransportRequest, page: Int,
    makeResult: (Payload, TransportResponse, TransportRequest) -> Value
  ) async throws -> Value {
    guard let download = try endpoint.makeDownload() else {
      try endpoint.checkParsable(as: request)
      return try await pipeline.load(&request, reporting: endpoint.eventScope) { response, request in
        makeResult(
          try pipeline.parsing(response, to: request) { try endpoint.parse(data: response.body, page: page) },
          response, request)
      }
    }
    // A subclass's `parse` decides whether the file replaces the destination.
    return try await pipeline.download(
      download, &request, commits: endpoint.isLibraryClass, reporting: endpoint.eventScope
    ) { response, request, file in
      makeResult(
        try pipeline.parsing(response, to: request) { try endpoint.prepareFile(file, page: page) }, response,
        request)
    }
  }

  nonisolated(nonsending) func stream(
    _ request: TransportRequest, reporting: EventScope, decoder: any JSONBodyDecoder
  ) async throws -> ResponseStream {
    try await pipeline.stream(
      request, reporting: reporting, decoder: decoder, renew: { [token] in try token.renew(in: &$0) })
  }

  func pages<Payload>(of endpoint: Endpoint<Payload>) -> PageSequence<Payload> {
    PageSequence(
      isNumbered: Payload.self is any EndpointPageable.Type || !endpoint.isLibraryClass,
      context: pipeline.context,
      makeRequest: { try self.makeRequest(for: endpoint, page: $0) },
      load: { [pipeline] request, page in
        try endpoint.checkParsable(as: request)
        return try await pipeline.page(request, reporting: endpoint.eventScope) {
          try endpoint.parse(data: $0, page: page)
        }
      })
  }
}

extension Endpoint {
  var eventScope: EventScope { failSilently ? [] : .all }
}
