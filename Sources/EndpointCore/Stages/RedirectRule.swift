/// Whether and how a redirect is followed (RFC 9110 §15.4).
///
/// Curl's own following would hand API keys to other hosts, and strip a PUT of its body.
package struct RedirectRule: Sendable {
  private let follows: Bool
  private let limit: Int
  private let allowsInsecure: Bool

  package init(follows: Bool, limit: Int, allowsInsecure: Bool) {
    self.follows = follows
    self.limit = limit
    self.allowsInsecure = allowsInsecure
  }

  /// The request to send next, or nil if the response is final.
  package func next(
    after request: TransportRequest, status: Int, headers: HeaderFields, followed: Int
  ) throws(TransportError) -> TransportRequest? {
    guard follows, [301, 302, 303, 307, 308].contains(status) else { return nil }
    let locations = headers.values(for: "Location")
    guard let location = locations.first, !location.isEmpty else { return nil }
    guard Set(locations).count == 1 else { throw refusal("the redirect names several locations") }
    guard followed < limit else {
      throw refusal(
        "more than \(limit) redirects. Raise maxRedirects, or set followsRedirects to false to get the 3xx.")
    }
    var next = request
    do {
      next.url = try request.url.resolving(location)
    } catch {
      throw refusal("the redirect's target is unusable: \(error.message)")
    }
    guard next.url.origin.isSecure || !request.url.origin.isSecure || allowsInsecure else {
      throw refusal(
        "refused a redirect from https to \(next.url.origin). Set allowsInsecureRedirects to follow it.")
    }
    if next.url.origin != request.url.origin { next.headers = next.headers.filter(\.isHarmless) }
    if (status == 303 && request.method != .head) || (status < 303 && request.method == .post) {
      next.method = .get
      next.body = nil
      next.headers = next.headers.filter { field in
        !["content-", "digest", "transfer-encoding", "expect"].contains(
          where: field.name.lowercased().hasPrefix)
      }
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
