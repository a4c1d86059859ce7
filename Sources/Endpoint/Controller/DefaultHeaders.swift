import EndpointCore

/// A controller's headers for every request to its base's origin.
struct DefaultHeaders: Sendable {
  /// Which `Accept` of a request's is only the library's choice, beside `*/*`.
  enum LibraryAccept { case wildcard, json, any }

  private let origin: Origin
  private let fields: HeaderFields

  init(_ headers: [String: String], for origin: Origin) throws(TransportError) {
    self.origin = origin
    fields = try HeaderFields(unambiguous: headers.mapValues(\.trimmingPasteMarks))
    try fields.validate()
  }

  /// They replace what the library would send by itself, and never what the endpoint or a token has set.
  func apply(
    to request: inout TransportRequest, besides own: [String: String], replacingAccept accept: LibraryAccept,
    keepsContentType: Bool
  ) {
    guard request.isMeant(for: origin) else { return }
    for field in fields where !own.keys.contains(where: field.name.equalsIgnoringCase) {
      let present = request.headers[field.name]
      let applies =
        switch field.name.lowercased() {
        case "accept":
          present == nil || present == "*/*" || accept == .any
            || (present == MediaType.json && accept == .json)
        case "content-type":
          request.body != nil && !keepsContentType && (present == nil || present == MediaType.json)
        case "authorization": present == nil && request.url.userInfo == nil
        default: present == nil
        }
      if applies { request.headers[field.name] = field.value }
    }
  }
}
