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
    if !queryParams.isEmpty {
      url.append(queryItems: queryParams.sorted { $0.key < $1.key }.map(URLQueryItem.init))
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
    if let types = chosenTypes {
      if !types.isEmpty { request.headers.add("Accept", types.joined(separator: ", ")) }
    } else if !isStream {
      request.headers = acceptsJSON
    }
    do throws(TransportError) {
      request.body = try makeBody()
      if let type = contentType ?? request.body?.contentType { request.headers.add("Content-Type", type) }
      if !headers.isEmpty {
        for field in try HeaderFields(unambiguous: headers) { request.headers[field.name] = field.value }
      }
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

  func makeBody() throws(TransportError) -> RequestBody? {
    if formParams.isEmpty && jsonParams.isEmpty && extras.json == nil && extras.upload == nil {
      return body.map { .data($0) }
    }
    let given = [
      ("formParams", !formParams.isEmpty), ("jsonParams", !jsonParams.isEmpty), ("json", extras.json != nil),
      ("body", body != nil), (extras.call == nil ? "upload" : "body", extras.upload != nil),
    ].filter(\.1).map(\.0)
    guard given.count == 1 else {
      throw .invalidRequest("a request has one body, but \(given.joined(separator: " and ")) are set")
    }
    if let upload = extras.upload { return upload }
    guard formParams.isEmpty else { return .form(formParams) }
    let encoder = extras.encoder ?? JSONCoding.encoder(formatter: dateFormatter)
    let json: any Encodable = extras.json ?? UntypedJSON(jsonParams)
    return .data(try JSONCoding.encode(json, using: encoder), contentType: MediaType.json)
  }
}
