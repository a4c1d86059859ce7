import EndpointCore

private let acceptsJSON: HeaderFields = ["Accept": MediaType.json]
private let onlyJSON: [String] = [MediaType.json]

/// Builds the request straight from the parts, as `URL` and `URLRequest` cost more than sending it.
extension Endpoint {
  func makeURL(page: Int, defaultServer: ServerURL?) throws(TransportError) -> RequestURL {
    var url =
      if let call = extras.call { try call.path.resolve(against: defaultServer) } else {
        try joinParts(defaultServer: defaultServer)
      }
    if queryParams.count == 1, let (name, value) = queryParams.first {
      url.appendParameter(name, value)
    } else if !queryParams.isEmpty {
      for (name, value) in queryParams.sorted(by: { $0.key < $1.key }) { url.appendParameter(name, value) }
    }
    url.append(queryItems: extras.queryItems)
    if extras.call?.isPaged != false, let paging = Payload.self as? any EndpointPageable.Type {
      try paging.select(page: page, in: &url)
    }
    return url
  }

  private func joinParts(defaultServer: ServerURL?) throws(TransportError) -> RequestURL {
    let server: RequestURL? =
      if let serverUrl { try RequestURL(serverUrl) } else { try defaultServer?.parsed.get() }
    guard var url = server else {
      throw .invalidRequest(
        "there is no server: set the endpoint's serverUrl or the controller's defaultServerUrl")
    }
    try url.append(path: pathPrefix)
    if let objId { try url.append(segment: objId, named: "objId") }
    if let pathSuffix { try url.append(path: pathSuffix) }
    return url
  }

  func makeRequest(page: Int, defaultServer: ServerURL?, isStream: Bool) throws(TransportError)
    -> TransportRequest
  {
    var request = TransportRequest(
      method: method, url: try makeURL(page: page, defaultServer: defaultServer), options: options)
    applyExpectations(to: &request, isStream: isStream)
    do throws(TransportError) {
      let body = try makeBody()
      var fields = HeaderFields()
      if body == nil && headers.isEmpty && chosenTypes == nil {
        if !isStream { fields = acceptsJSON }
      } else {
        fields.reserve(headers.count + 3)
        if let types = chosenTypes ?? (isStream ? nil : onlyJSON), !types.isEmpty {
          fields.add("Accept", types.count == 1 ? types[0] : types.joined(separator: ", "))
        }
      }
      request.headers = exchange(&fields, with: HeaderFields())
      if body != nil { request.body = body }
      if let type = contentType ?? body?.contentType { request.addHeader("Content-Type", type) }
      if !headers.isEmpty { try request.headers.set(unambiguous: headers) }
      if username != nil || password != nil {
        guard username?.contains(":") != true else {
          throw TransportError.invalidRequest("a Basic username cannot hold a colon")
        }
        request.setBasicAuthorization(
          "\(username?.trimmingLineBreaks ?? ""):\(password?.trimmingLineBreaks ?? "")".utf8)
      }
      return request
    } catch {
      throw error.located(at: request)
    }
  }

  func applyExpectations(to request: inout TransportRequest, isStream: Bool) {
    request.acceptedStatuses = acceptedStatuses
    request.acceptedTypes = chosenTypes ?? (isStream ? [] : onlyJSON)
  }

  func hasCredentials(_ url: RequestURL) -> Bool { username != nil || password != nil || url.userInfo != nil }

  private func forEachGivenBody(_ visit: (_ name: String) -> Void) {
    if !formParams.isEmpty { visit("formParams") }
    if !jsonParams.isEmpty { visit("jsonParams") }
    if extras.json != nil { visit("json") }
    if body != nil { visit("body") }
    if extras.upload != nil { visit(extras.call == nil ? "upload" : "body") }
  }

  func makeBody() throws(TransportError) -> RequestBody? {
    var count = 0
    forEachGivenBody { _ in count += 1 }
    guard count > 0 else { return nil }
    guard count == 1 else {
      var names: [String] = []
      forEachGivenBody { names.append($0) }
      throw .invalidRequest("a request has one body, but \(names.joined(separator: " and ")) are set")
    }
    if let body { return .data(body) }

    guard formParams.isEmpty else { return .form(formParams) }
    let encoder = extras.encoder ?? Coders.ofClient.encoder(formatter: dateFormatter)
    if let upload = extras.upload { return upload.encoded(by: encoder) }
    let json: any Encodable = extras.json ?? UntypedJSON(jsonParams)
    return .data(try JSONCoding.encode(json, using: encoder), contentType: MediaType.json)
  }
}
