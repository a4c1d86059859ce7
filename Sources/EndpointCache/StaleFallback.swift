import EndpointCore

/// Asks the cache for a stale response in place of a failure, by an ordinary request with `only-if-cached`.
package struct StaleFallback: LoadFallback {
  package init() {}

  package func request(replacing failed: TransportRequest, after failure: LoadFailure) -> TransportRequest? {
    guard failed.isCacheable, failed.progress?.lacksFallback != true, Self.isOutage(failure, of: failed),
      case let control = CacheControl(ofRequest: failed.headers), !control.onlyIfCached, !control.noStore
    else { return nil }
    var request = failed
    request.headers.add("Cache-Control", "only-if-cached")
    return request
  }

  /// The statuses are those of RFC 5861 §4. A source of credentials may fail in any way.
  private static func isOutage(_ failure: LoadFailure, of request: TransportRequest) -> Bool {
    switch failure {
    case .refusedStatus(let status): return [500, 502, 503, 504].contains(status)
    case .error(let error):
      let known = TransportError(matching: error)
      guard known?.kind != .cancelled, known?.kind != .shutDown else { return false }
      return known?.isTransient == true || request.progress?.hasSourceFailed == true
    }
  }
}
