import EndpointCore

/// One request as the cache sees it.
struct CacheQuery: Sendable {
  let request: TransportRequest
  let options: TransferOptions
  let control: CacheControl
  let key: CacheKey

  let transport: TransportContext

  /// With conditions of the caller's own, the server's verdict is what is wanted.
  var isConditional: Bool {
    request.headers.contains { $0.name.utf8.prefix(3).equalsIgnoringCase("if-".utf8) }
  }

  var lastGood: Double? { options.cache.lastGoodAnswer.map { Nanoseconds(clamping: $0).inSeconds } }

  var wantsStale: Bool { lastGood != nil || control.staleIfError != nil }

  /// A stored error must not answer a retry, or stand in the way of one or of another replica.
  func mayUse(_ head: StoredHead) -> Bool {
    let mendsFailures = request.features.contains(.repeatsFailures)
    return !isConditional
      && (head.status < 400 || (request.attempt == 1 && (head.status < 500 || !mendsFailures)))
  }

  /// After a failure, a stored redirect to another origin may be what led to it.
  func doubts(_ head: StoredHead) -> Bool {
    guard request.attempt > 1, RedirectRule.isRedirect(head.status), let location = head.headers["Location"]
    else { return false }
    return (try? request.url.resolving(location))?.origin != request.url.origin
  }

  /// A last good answer may be one that HTTP would not store, such as the 302 that leads to it.
  func mayStore(_ head: StoredHead) -> Bool {
    head.isStorable || (lastGood != nil && head.status < 400 && head.isKeepable)
  }

  /// A digest of what the request says under the names that a response varies by (RFC 9111 §4.1).
  func variant(by head: StoredHead) -> String {
    guard !head.varyingNames.isEmpty else { return "" }
    let hasPartition = options.cache.partition != nil
    let lines = head.varyingNames.filter { !(hasPartition && ResourceIdentity.isCoveredByPartition($0)) }.map
    { name in
      let value =
        request.headers[name]
        ?? (name == "accept-encoding" && options.decompresses != false ? ContentCoding.accepted : nil)
      let isList = name.hasPrefix("accept")
      return name + (value.map { ":" + (isList ? $0.lowercased().filter { $0 != " " } : $0) } ?? "")
    }
    // The key has kept askers apart. This only tells one asker's variants apart.
    return fingerprint(lines.joined(separator: "\n").utf8)
  }

  var withoutLoad: CacheQuery {
    CacheQuery(
      request: request.withoutLoad, options: options, control: control, key: key, transport: transport)
  }

  func removeEntry(from store: any CacheStore, unlessVersionOf headers: HeaderFields) async {
    guard let first = await store.head(for: key) else { return }
    let place = first.variant == variant(by: first) ? key : key.adding(variant: variant(by: first))
    let head = place == key ? first : await store.head(for: place)
    if head?.isVersion(of: headers) == false { await store.remove(place) }
  }

  /// The request's entry, and where a new one belongs.
  @inline(never) nonisolated(nonsending) func find(in store: any CacheStore) async throws -> (
    entry: CacheEntry?, place: CacheKey
  ) {
    var first = try await store.entry(for: key, wantedBy: request, in: transport)
    guard let head = first?.head else { return (nil, key) }
    let wanted = variant(by: head)
    guard head.variant != wanted else { return (first, key) }
    first = nil
    let place = key.adding(variant: wanted)
    return (
      try await store.entry(for: place, wantedBy: request, in: transport).flatMap {
        $0.head.variant == variant(by: $0.head) ? $0 : nil
      }, place
    )
  }
}

extension TransportRequest {
  /// Whether a cache could answer it.
  var isCacheable: Bool { method == .get && body == nil && !isUpgrade && headers["Range"] == nil }
}
