/// Whether and how a redirect is followed (RFC 9110 §15.4).
///
/// Curl's own following would hand API keys to other hosts, and strip a PUT of its body.
package struct RedirectRule: Sendable {
  private let follows: Bool
  private let limit: Int
  private let allowsInsecure: Bool

  package init(_ options: TransferOptions) {
    follows = options.followsRedirects ?? true
    limit = options.maxRedirects ?? Defaults.maxRedirects
    allowsInsecure = options.allowsInsecureRedirects ?? false
  }

  package static func isRedirect(_ status: Int) -> Bool {
    (301...303).contains(status) || status == 307 || status == 308
  }

  /// Whether the response leads on, so that its body is of no use.
  package func applies(to status: Int, headers: @autoclosure () -> HeaderFields) -> Bool {
    follows && Self.isRedirect(status) && headers().values(for: "Location").first?.isEmpty == false
  }

  /// The request to send next, or nil if the response is final.
  package func next(
    after request: TransportRequest, status: Int, headers: HeaderFields, followed: Int
  ) throws(TransportError) -> TransportRequest? {
    let locations = headers.urlValues(for: "Location")
    guard applies(to: status, headers: headers), let location = locations.first else { return nil }
    guard Set(locations).count == 1 else { throw refusal("the redirect names several locations") }
    guard followed < limit else {
      throw refusal(
        "more than \(limit) redirects. Raise maxRedirects, or set followsRedirects to false to get the 3xx.")
    }
    var next = request
    do {
      next.url = try request.url.resolving(request.isUpgrade ? location.withHTTPScheme : location)
    } catch {
      throw refusal("the redirect's target is unusable: \(error.message)")
    }
    try OriginCrossing.checkSecurity(
      of: "redirect", from: request.url.origin, to: next.url.origin, allowsInsecure: allowsInsecure)
    var hidden = HiddenValues()
    hidden.add(request)
    next.url.echoesSecret = !request.hidesPath && hidden.areRepeated(in: next.url.path)
    guard status != 301 || request.method != .post else {
      throw refusal(
        "the POST's target has moved to \(next.url.redacted(by: request.redactionRule)) (301), and following would turn it into a GET. Send it to that URL."
      )
    }
    var earlier = request.withoutLoad
    earlier.load.earlierHops = []
    next.load.earlierHops.append(earlier)
    let crosses = !request.isMeant(for: next.url.origin)
    // Credentials are the caller's to give, and not the server's.
    next.url.userInfo = crosses ? nil : request.url.userInfo
    if crosses { OriginCrossing.strip(&next) }
    next.renewUpgradeKey()
    if (status == 303 && request.method != .head) || (status == 302 && request.method == .post) {
      next.becomeGet()
    }
    guard next.body?.isOneShot != true else {
      throw refusal(RequestBody.spentError(neededFor: "a \(status) redirect").message)
    }
    return next
  }

  private func refusal(_ message: String) -> TransportError {
    TransportError(kind: .redirect, message: message)
  }
}
