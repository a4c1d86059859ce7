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
  private static let maxFruitlessPages: Int = 100

  private(set) var number: Int = 1
  /// Nil when there are no more pages.
  var step: Step? = .numbered
  private var followsLinks: Bool = false
  /// The origin of the page that gave the link, and whether any page so far came from another than the endpoint's.
  private var linkOrigin: Origin?
  private var hasCrossed: Bool = false
  private var fruitlessCount: Int = 0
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
    try response.checkLinks()
    let links = response.links(of: url)

    if links.contains(where: {
      !Set($0.relations).isDisjoint(with: ["next", "prev", "previous", "first", "last"])
    }) {
      followsLinks = true
    }
    guard followsLinks else { return false }
    linkOrigin = (response.redirectedURL ?? url).origin
    do {
      advance(
        to: try response.nextLink(of: url).map { link throws(TransportError) in
          .link(try (response.redirectedURL ?? url).resolving(link.target))
        })
      return true
    } catch {
      throw TransportError(
        kind: .invalidResponse, message: "the link to the next page is unusable: \(error.message)")
    }
  }

  /// Judges a link or a cursor that has just been taken from a page, which was reached by `previous`.
  mutating func judgeStep(after previous: Step?, isEmpty: Bool, isRepeated: Bool) throws(TransportError) {
    // Some servers mark the end by handing the same cursor back with no items.
    if isEmpty && step == previous { step = nil }
    fruitlessCount = isEmpty || isRepeated ? fruitlessCount + 1 : 0
    guard step == nil || fruitlessCount < Self.maxFruitlessPages else {
      throw TransportError(
        kind: .invalidResponse,
        message: "\(Self.maxFruitlessPages) pages in a row were empty or the same, and each led to another")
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
      hasCrossed = hasCrossed || origins.contains { !request.load.replicas.join($0, url.origin) }
      if hasCrossed {
        OriginCrossing.strip(&request)
        request.becomeGet()
      }
      request.url = url
    case .numbered, nil: break
    }
  }
}
