/// One request as the cache sees it.
struct CacheQuery: Sendable {
  let request: TransportRequest
  let options: TransferOptions
  let control: CacheControl
  let key: CacheKey
  let cookies: [String]
  let rule: CacheKeyRule

  /// With conditions of the caller's own, the server's verdict is what is wanted.
  var isConditional: Bool {
    request.headers.contains { $0.name.utf8.prefix(3).equalsIgnoringCase("if-".utf8) }
  }

  var lastGood: Double? { options.cache.lastGoodAnswer.map { Nanoseconds(clamping: $0).inSeconds } }

  var wantsStandIn: Bool { lastGood != nil || control.staleIfError != nil }

  func variant(by head: StoredHead) -> String {
    rule.variant(
      of: request, by: head.varyingNames, decompresses: options.decompresses != false,
      hasPartition: options.cache.partition != nil)
  }

  /// The request's entry, and where a new one belongs.
  nonisolated(nonsending) func find(in store: any CacheStore) async -> (entry: CacheEntry?, place: CacheKey) {
    guard let first = await store.entry(for: key) else { return (nil, key) }
    let wanted = variant(by: first.head)
    guard first.head.variant != wanted else { return (first, key) }
    let place = key.adding(variant: wanted)
    return (
      await store.entry(for: place).flatMap { $0.head.variant == variant(by: $0.head) ? $0 : nil }, place
    )
  }
}

extension TransportRequest {
  /// Whether a cache could answer it.
  var isCacheable: Bool { method == .get && body == nil && !isUpgrade && headers["Range"] == nil }
}
