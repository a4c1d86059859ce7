/// Base URLs that serve the same resources. They count as one origin.
package struct ReplicaSet: Sendable {
  package final class Base: Sendable {
    package let url: RequestURL
    /// The path without a slash at its end.
    let prefix: String

    package let name: String

    init(_ url: RequestURL) {
      self.url = url
      prefix = url.path.hasSuffix("/") ? String(url.path.dropLast()) : url.path
      name = url.origin.description + prefix
    }

    /// The same resource at another replica, for a URL that this one holds.
    package func move(_ url: RequestURL, to target: Base) -> RequestURL {
      let rest = url.path.withBytes { String(bytes: UnsafeBufferPointer(rebasing: $0[prefix.utf8.count...])) }
      var moved = url.moved(to: target.url.origin, path: target.prefix + rest)
      moved.userInfo = target.url.userInfo ?? url.userInfo
      return moved
    }

    func holds(_ other: RequestURL) -> Bool {
      other.origin == url.origin
        && other.path.withBytes { path in
          prefix.withBytes { path.starts(with: $0) && (path.count == $0.count || path[$0.count] == "/") }
        }
    }
  }

  package let bases: [Base]
  /// The one that stands for all in keys on disk. It does not depend on the list's order.
  private let representative: Base

  package init(_ urls: [String]) throws(TransportError) {
    var seen: Set<String> = []
    bases = try urls.map { text throws(TransportError) in
      let url = try RequestURL(text.withHTTPScheme)
      guard url.query == nil else { throw .invalidRequest("a replica's URL cannot have a query") }
      return Base(url)
    }.filter { seen.insert($0.name).inserted }
    guard let first = bases.min(by: { $0.name < $1.name }) else {
      throw .invalidRequest("the list of replicas is empty")
    }
    representative = first
  }

  func contains(_ origin: Origin) -> Bool { bases.contains { $0.url.origin == origin } }

  package func base(of url: RequestURL) -> Base? {
    bases.lazy.filter { $0.holds(url) }.max { $0.prefix.utf8.count < $1.prefix.utf8.count }
  }

  fileprivate func representativeURL(_ url: RequestURL) -> RequestURL? {
    base(of: url)?.move(url, to: representative)
  }
}

extension [ReplicaSet] {
  /// Whether credentials for one of the origins may go to the other.
  package func join(_ one: Origin, _ other: Origin) -> Bool {
    one == other || contains { $0.contains(one) && $0.contains(other) }
  }

  /// One URL for a resource, whichever replica it is asked of.
  package func representative(of url: RequestURL) -> RequestURL {
    lazy.compactMap { $0.representativeURL(url) }.first ?? url
  }
}
