import Foundation

/// Decides, from each page, what to ask for next. It sends nothing.
struct PageWalk {
  enum Step: Equatable {
    /// The endpoint's own request for the page number.
    case numbered
    case link(RequestURL)
    case cursor(name: String, value: String)
  }

  static let maxPages: Int = 1_000_000

  private(set) var number: Int = 1
  /// Nil when there are no more pages.
  var step: Step? = .numbered
  private var followsLinks: Bool = false
  /// The origin of the page that gave the link, and whether any page so far came from another than the endpoint's.
  private var linkOrigin: Origin?
  private var hasCrossed: Bool = false
  private var visited: Set<String> = []

  /// Records that the page is about to be asked for.
  mutating func visit(_ request: TransportRequest) throws(TransportError) {
    guard number <= Self.maxPages else {
      throw TransportError(kind: .tooLarge, message: "there are more than \(Self.maxPages) pages")
    }
    // A subclass may put the page number anywhere, so numbered pages can share a URL.
    guard visited.insert(fingerprint(request.url.absoluteString.utf8)).inserted || step == .numbered else {
      throw TransportError(
        kind: .invalidResponse, message: "the pages form a loop: page \(number) was already read")
    }
  }

  /// Follows the response's links. Returns false if this server pages without them.
  mutating func advance(byLinksOf response: TransportResponse, from url: RequestURL) throws(TransportError)
    -> Bool
  {
    let links = response.links
    if links.contains(where: {
      !Set($0.relations).isDisjoint(with: ["next", "prev", "previous", "first", "last"])
    }) {
      followsLinks = true
    }
    guard followsLinks else { return false }
    linkOrigin = (response.redirectedURL ?? url).origin
    do {
      let next = links.first { $0.relations.contains("next") }
      advance(
        to: try next.map { link throws(TransportError) in
          .link(try (response.redirectedURL ?? url).resolving(link.target))
        })
      return true
    } catch {
      throw TransportError(
        kind: .invalidResponse, message: "the link to the next page is unusable: \(error.message)")
    }
  }

  mutating func advance(to next: Step?) { (step, number) = (next, number + 1) }

  /// Points the endpoint's request at the current step.
  mutating func adapt(_ request: inout TransportRequest, allowsInsecure: Bool) throws(TransportError) {
    switch step {
    case .cursor(let name, let value): request.url.setQueryValue(value, for: name)
    case .link(let url):
      let origins = [request.url.origin, linkOrigin ?? request.url.origin]
      for origin in origins {
        try OriginCrossing.checkSecurity(
          of: "link", from: origin, to: url.origin, allowsInsecure: allowsInsecure)
      }
      hasCrossed = hasCrossed || origins.contains { $0 != url.origin }
      if hasCrossed {
        OriginCrossing.strip(&request)
        request.becomeGet()
      }
      request.url = url
    case .numbered, nil: break
    }
  }
}
