/// The one rule for what may follow a redirect or a paging link to another origin.
package enum OriginCrossing {
  /// Headers that say what is wanted or sent, and never who is asking.
  private static let travellingHeaders: Set<String> = [
    "accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "connection",
    "content-encoding", "content-language", "content-length", "content-range", "content-type", "date",
    "expires", "if-match",
    "if-modified-since", "if-none-match", "if-range", "if-unmodified-since", "range", "transfer-encoding",
    "user-agent",
  ]

  /// The subprotocols are not among them, as some services take a token there.
  private static let upgradeHeaders: Set<String> = [
    "sec-websocket-extensions", "sec-websocket-key", "sec-websocket-version", "upgrade",
  ]

  /// Refuses a step from https to http. `step` is "redirect" or "link".
  static func checkSecurity(of step: String, from old: Origin, to new: Origin, allowsInsecure: Bool)
    throws(TransportError)
  {
    guard old.isSecure && !new.isSecure && !allowsInsecure else { return }
    throw TransportError(
      kind: .redirect,
      message: "refused a \(step) from https to \(new). Set allowsInsecureRedirects to follow it.")
  }

  /// Takes off all that was meant for the request's own origin. Nothing puts it back, even on a way home.
  package static func strip(_ request: inout TransportRequest) {
    stripHeaders(of: &request)
    request.options.tls.identity = .anonymous
    request.options.connection.connectTo = ""
    request.hasCrossedOrigins = true
  }

  /// Says why a server got no credentials, as its refusal would pass for a bad token.
  ///
  /// A 403 from another host is more likely about a signed URL, which needs none.
  static func note(on response: TransportResponse, to hop: TransportRequest, from home: Origin?) -> String? {
    guard hop.hasCrossedOrigins,
      response.statusCode == 401 || (response.statusCode == 403 && hop.origin.host == home?.host)
    else { return nil }
    return
      "Any credentials were withheld, and no challenge is answered, once a redirect or a link has led to another origin. "
      + "If \(hop.origin) should have them, send the request there yourself."
  }

  static func stripHeaders(of request: inout TransportRequest) {
    let kept = request.isUpgrade ? travellingHeaders.union(upgradeHeaders) : travellingHeaders
    request.headers = request.headers.filter { kept.contains($0.name.lowercased()) }
  }
}

extension TransportRequest {
  /// Drops the body, with the headers that describe it.
  mutating func becomeGet() {
    method = .get
    if body?.isStreamed == true { load.hadStreamedBody = true }
    body = nil
    headers = headers.filter { field in
      !["content-", "digest", "transfer-encoding", "expect"].contains(
        where: field.name.lowercased().hasPrefix)
    }
  }
}
