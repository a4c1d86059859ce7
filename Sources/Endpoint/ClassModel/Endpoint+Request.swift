import EndpointCore

/// Builds the request straight from the parts, as `URL` and `URLRequest` cost more than sending it.
extension Endpoint {
  func makeURL(page: Int, defaultServer: ServerURL?) throws(TransportError) -> RequestURL {
    var url = try joinParts(defaultServer: defaultServer)
    url.append(parameters: queryParams)
    url.append(queryItems: extras.queryItems)
    if let paging = Payload.self as? any EndpointPageable.Type {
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
      try request.fill(body: try makeBody(), contentType: contentType, headers: headers)
      if username != nil || password != nil {
        let header = try basicAuthorization(user: username ?? "", password: password ?? "")
        if !request.headers.contains(name: "Authorization") { request.addHeader("Authorization", header) }
      }
      return request
    } catch {
      throw error.located(at: request)
    }
  }

  func applyExpectations(to request: inout TransportRequest, isStream: Bool) {
    request.acceptedStatuses = acceptedStatuses
    request.acceptedTypes = chosenTypes ?? (isStream ? [] : MediaType.onlyJSON)
  }

  func hasCredentials(_ url: RequestURL) -> Bool { username != nil || password != nil || url.userInfo != nil }

  private func forEachGivenBody(_ visit: (_ name: String) -> Void) {
    if !formParams.isEmpty { visit("formParams") }
    if !jsonParams.isEmpty { visit("jsonParams") }
    if case .some = extras.json { visit("json") }
    if body != nil { visit("body") }
    if extras.upload != nil { visit("upload") }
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
    let encoder = extras.coders.encoder ?? Coders.ofClient.encoder(formatter: dateFormatter)
    if let upload = extras.upload { return upload.encoded(by: encoder) }
    let json: any Encodable = extras.json ?? UntypedJSON(jsonParams)
    return .data(try JSONCoding.encode(json, using: encoder), contentType: MediaType.json)
  }
}
