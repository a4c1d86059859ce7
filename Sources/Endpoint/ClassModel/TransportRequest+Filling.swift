import EndpointCore

extension MediaType {
  static let onlyJSON: [String] = [json]
}

extension TransportRequest {
  /// Most requests have no other header, and share these.
  private static let acceptsJSON: HeaderFields = ["Accept": MediaType.json]

  /// Sets the body, and the headers that describe it and the accepted types. `own` win over those.
  mutating func fill(body: RequestBody?, contentType: String?, headers own: [String: String])
    throws(TransportError)
  {
    let types = acceptedTypes
    guard body != nil || contentType != nil || !own.isEmpty || types != MediaType.onlyJSON else {
      headers = Self.acceptsJSON
      return
    }
    var fields = HeaderFields()
    fields.reserve(own.count + 3)
    if !types.isEmpty { fields.add("Accept", types.count == 1 ? types[0] : types.joined(separator: ", ")) }
    if let type = contentType ?? body?.contentType { fields.add("Content-Type", type) }
    if body?.isGzipped == true { fields.add("Content-Encoding", "gzip") }
    if !own.isEmpty { try fields.set(unambiguous: own) }
    set(body: body, headers: fields)
  }
}

extension RequestURL {
  /// Adds them in the order of their names.
  mutating func append(parameters: [String: String]) {
    if parameters.count == 1, let (name, value) = parameters.first {
      appendParameter(name, value)
    } else if !parameters.isEmpty {
      for (name, value) in parameters.sorted(by: { $0.key < $1.key }) { appendParameter(name, value) }
    }
  }
}
