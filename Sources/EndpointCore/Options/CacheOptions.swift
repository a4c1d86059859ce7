/// How requests use their transport's `ResponseCache`. A nil field is inherited.
///
/// ```swift
/// let options = TransferOptions(cache: CacheOptions(partition: "billing-daemon", lastGoodAnswer: .seconds(86_400)))
/// let transport = CurlTransport(options: options, cache: .directory("/var/cache/billing", maxBytes: 1 << 20))
/// ```
public struct CacheOptions: Hashable, Sendable {
  /// A name that stands for the request's token or key, so that entries outlast its rotation.
  ///
  /// Requests with one name share entries whatever their credentials in headers, so give each user a name of its own.
  ///
  /// It stands for the URL's user info, a signer's key, and the headers with a secret's name, such as `X-Api-Key`.
  public var partition: String?
  /// How far out of date a stored answer may be, and still stand in when the load fails. Use `Timeouts.never` for any age.
  ///
  /// Unlike the directive `stale-if-error`, it also uses answers that are marked `no-cache` or `must-revalidate`.
  ///
  /// It uses any answer or redirect that was not marked `no-store` or `Vary: *`. A 404 or 410 removes that. Your
  /// decorators see the search as one more request, with `Cache-Control: only-if-cached`, under the load's
  /// deadline. A request that is sent without a client gets no stale answer.
  public var lastGoodAnswer: Duration?

  /// Sets some options and inherits the rest.
  public init(partition: String? = nil, lastGoodAnswer: Duration? = nil) {
    self.partition = partition
    self.lastGoodAnswer = lastGoodAnswer
  }

  func merged(over base: CacheOptions) -> CacheOptions {
    CacheOptions(
      partition: partition ?? base.partition, lastGoodAnswer: lastGoodAnswer ?? base.lastGoodAnswer)
  }
}
