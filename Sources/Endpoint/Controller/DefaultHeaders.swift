import EndpointCore

/// A controller's headers for every request to its base's origin.
struct DefaultHeaders: Sendable {
  private let origin: Origin
  private let fields: HeaderFields

  init(_ headers: [String: String], for origin: Origin) throws(TransportError) {
    self.origin = origin
    fields = try HeaderFields(unambiguous: headers.mapValues(\.trimmingPasteMarks))
    try fields.validate()
  }

  /// They replace what the library would send by itself, and never what the endpoint or a token has set.
  func apply<Payload>(to request: inout TransportRequest, of endpoint: Endpoint<Payload>) {
    guard request.isMeant(for: origin) else { return }
    for field in fields where !endpoint.headers.keys.contains(where: field.name.equalsIgnoringCase) {
      let present = request.headers[field.name]
      let applies =
        switch field.name.lowercased() {
        case "accept":
          present == nil || present == "*/*" || endpoint.extras.call != nil
            || (present == MediaType.json && endpoint.chosenTypes == nil)
        case "content-type":
          request.body != nil && endpoint.contentType == nil && (present == nil || present == MediaType.json)
        case "authorization": present == nil && request.url.userInfo == nil
        default: present == nil
        }
      if applies { request.headers[field.name] = field.value }
    }
  }
}
