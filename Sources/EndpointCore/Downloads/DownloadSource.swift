/// Where a download's bytes come from.
struct DownloadSource {
  /// The URL that the caller gave, with one spelling for all replicas.
  let asked: RequestURL
  let redirectedURL: RequestURL?
  /// That of the last hop.
  let identity: ResourceIdentity

  /// Whether it is the object that a record or an attribute describes. One without a digest of headers stands for a
  /// request that has none.
  func isObject(_ digest: String?) -> Bool {
    digest.map { $0 == identity.objectDigest } ?? identity.selectors.isEmpty
  }
}

extension IdentityRule {
  /// Without a response, or if the engine did not give it, the last hop is known only as far as the request says.
  func identity(
    of response: TransportResponse?, to request: TransportRequest, lastHop: DownloadChannel.LastHop?
  ) async -> ResourceIdentity {
    if response != nil, let lastHop { return await identity(of: lastHop.request) }
    var expected = request
    expected.url = response?.redirectedURL ?? request.url
    expected.takeStoredCookies(from: transport)
    return await identity(of: expected)
  }
}
