/// Something at the bottom of a transport that may answer a load which has failed, as a cache does.
package protocol LoadFallback: Sendable {
  /// The request to send in its place, or nil if there is no hope.
  func request(replacing failed: TransportRequest, after failure: LoadFailure) -> TransportRequest?
}

package enum LoadFailure {
  case error(any Error)
  case refusedStatus(Int)
}

extension TransportRequest {
  /// Whether a cache will answer it, or refuse it with a 504, so that no server hears of it (RFC 9111 §5.2.1.7).
  @inline(never) package func isCacheOnly(in transport: TransportContext) -> Bool {
    transport.fallback != nil && headers.contains(name: "Cache-Control")
      && headers.lists("only-if-cached", in: "Cache-Control")
  }
}
