import EndpointCore
import Foundation
import Synchronization

/// The stage that answers hops from a `ResponseCache`, and stores what the server says.
///
/// It changes an entry only when the load has accepted its answer. It never hides a failure: see `StaleFallback`.
package final class CacheStage: BuiltInTransport {
  package let transportContext: TransportContext
  package var hasUserCodeBelow: Bool { next.hasUserCode }
  private let cache: ResponseCache
  private let next: Hop
  private let identities: IdentityRule
  private let nextWarningTime: Atomic<Nanoseconds> = Atomic(0)

  package init(_ cache: ResponseCache, next: Hop, identities: IdentityRule) {
    self.cache = cache
    self.next = next
    self.identities = identities
    transportContext = identities.transport
  }

  private var now: Double { cache.time.date.timeIntervalSince1970 }

  package func send(_ request: TransportRequest) async throws -> TransportResponse {
    guard request.isCacheable, let query = await makeQuery(for: request), !query.control.noStore else {
      return try await passOn(request)
    }
    var waitCount = 0
    while true {
      let found = try await lookUp(query)
      if let answer = found.answer { return answer }
      guard !query.control.onlyIfCached else { return Self.notStored }
      let mayFollow =
        waitCount < 3 && !query.control.noCache && query.control.maxAge != 0 && !query.isConditional
      let stamp = await cache.store.changeStamp(of: query.key.resource)
      switch cache.fills.begin(
        query.key, by: request.progress, changeStamp: stamp, under: query.options.timeouts,
        mayFollow: mayFollow)
      {
      case .fetch(let fill):
        // Another request may have stored it since the last look.
        let last = mayFollow ? try await lookUp(query) : found
        if let answer = last.answer { return answer }
        return try await fetch(query, validating: last.head, for: last.place, as: fill)
      case .follow(let watch):
        waitCount = try await follow(watch, for: query) == .abandoned ? waitCount + 1 : .max
      }
    }
  }

  /// An entry that cannot answer gives only its head, so that no file is held while the server is asked.
  private nonisolated(nonsending) func lookUp(_ query: CacheQuery) async throws -> (
    answer: TransportResponse?, head: StoredHead?, place: CacheKey
  ) {
    let (found, place) = try await query.find(in: cache.store)
    let entry = found.flatMap { query.mayUse($0.head) ? $0 : nil }
    if let entry, !query.doubts(entry.head),
      let outcome = entry.head.outcome(for: query.control, at: now, guessing: cache.guessesFreshness)
    {
      return (try await answer(query, with: entry, as: outcome), nil, place)
    }
    let mayServeStale =
      entry?.head.mayServeStale(
        for: query.control, lastGood: query.lastGood, at: now, guessing: cache.guessesFreshness) == true
    if let entry, mayServeStale, query.control.onlyIfCached {
      return (try await answer(query, with: entry, as: .stale), nil, place)
    }
    query.request.progress?.noteFallback(isAvailable: mayServeStale)
    return (nil, entry?.head, place)
  }

  private static var notStored: TransportResponse {
    var response = TransportResponse(statusCode: 504)
    response.metrics.cache = .miss
    response.metrics.isFromCacheAlone = true
    return response
  }

  @inline(never) private nonisolated(nonsending) func makeQuery(for request: TransportRequest) async
    -> CacheQuery?
  {
    let control = CacheControl(ofRequest: request.headers)
    let identity = await identities.identity(of: request)
    guard let asker = identity.asker else { return nil }
    return CacheQuery(
      request: request, options: request.options.merged(over: transportContext.options), control: control,
      key: CacheKey(resource: identity.url.absoluteString, asker: asker), transport: transportContext)
  }

  /// A request that the cache does not answer. A range or a `no-store` may still bring a newer version than its own.
  @inline(never) private func passOn(_ request: TransportRequest) async throws -> TransportResponse {
    guard !request.isCacheOnly(in: transportContext) else { return Self.notStored }
    guard [.get, .head, .options, .trace].contains(request.method) else { return try await write(request) }
    let start = cache.fills.nextMoment()
    let response = try await next.send(request)
    guard request.method == .get, request.body == nil,
      response.statusCode == 200 || response.statusCode == 206,
      let query = await makeQuery(for: request)
    else { return response }
    request.awaitVerdict { [cache, headers = response.headers, query = query.withoutLoad] isAccepted in
      guard isAccepted else { return }
      cache.fills.supersede(query.key, answeredBefore: start)
      await query.removeEntry(from: cache.store, unlessVersionOf: headers)
    }
    return response
  }

  /// A request that may have changed a resource ends its entries, whoever they are for (RFC 9111 §4.4).
  private func write(_ request: TransportRequest) async throws -> TransportResponse {
    let response: TransportResponse
    do {
      response = try await next.send(request)
    } catch let error as TransportError where error.requestWasSent {
      await invalidate(request.url, after: request)
      throw error
    }
    // The server behind a gateway may have made the change all the same.
    if response.statusCode == 502 || response.statusCode == 504 {
      await invalidate(request.url, after: request)
    }
    guard (200..<400).contains(response.statusCode) else { return response }
    let named = ["Location", "Content-Location"].compactMap {
      try? response.headers.urlValues(for: $0).first.map(request.url.resolving)
    }
    for url in [request.url] + named.filter({ request.isMeant(for: $0.origin) }) {
      await invalidate(url, after: request)
    }
    return response
  }

  private func invalidate(_ url: RequestURL, after request: TransportRequest) async {
    let resource = request.load.replicas.representative(of: url).absoluteString
    cache.fills.spoil(resource)
    await cache.store.removeEntries(of: resource)
  }

  @inline(never) private func follow(_ watch: CacheFills.Watch, for query: CacheQuery) async throws
    -> CacheFills.Ending?
  {
    query.request.trace?.note("waiting for another request's answer")
    let wait = try Wait(
      for: "another request's answer", by: query.request, in: transportContext, timeoutKind: .notResponding)
    do {
      return try await watch.awaitEnding(by: wait.throughGracePeriod, under: query.options.timeouts)
    } catch var error as TransportError {
      // The other request may have gone to another replica.
      error.cause = .heldBack
      throw error
    }
  }

  @inline(never) private nonisolated(nonsending) func answer(
    _ query: CacheQuery, with entry: CacheEntry, as outcome: ResponseCache.Outcome,
    metrics: TransferMetrics = TransferMetrics()
  ) async throws -> TransportResponse {
    if Task.isCancelled { throw TransportError.cancelled.sent(outcome == .revalidated) }
    query.request.trace?.note("the cache answers \(entry.head.status), \(outcome)")
    var response = try await query.answer(with: entry, as: outcome, at: now, metrics: metrics)
    response.metrics.isFromCacheAlone = outcome != .revalidated
    transportContext.tally?.count(outcome.event)
    return response
  }

  @inline(never) private func fetch(
    _ query: CacheQuery, validating old: StoredHead?, for place: CacheKey, as fill: CacheFills.Fill
  ) async throws -> TransportResponse {
    do {
      if let old, !old.conditions.isEmpty {
        let (response, head) = try await exchange(query, conditions: old.conditions)
        guard response.statusCode == 304 else {
          return await keep(response, head, of: query, at: place, replacing: old, as: fill)
        }
        if response.laterCookies == nil, let entry = try await query.find(in: cache.store).entry,
          entry.head.conditions.elementsEqual(old.conditions, by: ==),
          let confirmed = entry.head.confirmed(by: head)
        {
          if let filler = await makeFiller(
            for: confirmed, of: query, at: place, from: .stored(entry.body), as: fill)
          {
            do { try await entry.body.produce(filler.append) } catch { filler.drop(.failed) }
            filler.noteEnd()
            await filler.hear(isAccepted: true)
          }
          return try await answer(
            query, with: CacheEntry(head: confirmed, body: entry.body), as: .revalidated,
            metrics: response.metrics)
        }
      }
      let (response, head) = try await exchange(query, conditions: [])
      return await keep(response, head, of: query, at: place, replacing: old, as: fill)
    } catch {
      let failure = error as? TransportError
      fill.end(failure?.isTransient == true ? .failed : .abandoned)
      throw error
    }
  }

  private func exchange(_ query: CacheQuery, conditions: [(name: String, value: String)]) async throws -> (
    TransportResponse, StoredHead
  ) {
    var request = query.request
    for condition in conditions { request.headers.add(condition.name, condition.value) }
    // Whatever statuses the caller accepts, this 304 is ours and has no body to stream.
    if !conditions.isEmpty {
      request.acceptedStatuses = .list(request.acceptedStatuses.codes.filter { $0 != 304 })
    }
    let response = try await next.send(request)
    let spans = response.metrics.spans
    let head = StoredHead(
      status: response.statusCode, received: response.headers, now: now,
      realTime: Date.current.timeIntervalSince1970,
      delay: (spans.firstByte + spans.download).inSeconds)
    return (response, head)
  }

  private func keep(
    _ received: TransportResponse, _ head: StoredHead, of query: CacheQuery, at place: CacheKey,
    replacing old: StoredHead?,
    as fill: CacheFills.Fill
  ) async -> TransportResponse {
    var response = received
    response.metrics.cache = .miss
    transportContext.tally?.count(.cacheMiss)
    // It was asked with other cookies than the key has.
    guard response.laterCookies == nil else {
      fill.end(.abandoned)
      return response
    }
    // A refusal or a server's error says nothing against what is stored.
    let isNews = (head.status < 400 && head.status != 304) || head.status == 404 || head.status == 410
    guard isNews || old == nil, isWorthKeeping(response, head, for: query) else {
      if isNews && (old != nil || query.isConditional) { await remove(place, after: head, of: query) }
      if isNews { fill.noteAnswer(canBeShared: false) }
      fill.end(.answered)
      return response
    }
    let source: BodyOrigin =
      response.attachment == nil
      ? .whole(count: response.body.count)
      : .arriving(count: Int(clamping: response.headers.contentLength ?? 0))
    guard let filler = await makeFiller(for: head, of: query, at: place, from: source, as: fill) else {
      return response
    }
    if let reader = response.stream?.unreadReader {
      fill.notePace {
        ($0.hasLength, $0.isReadEagerly) = (source.count > 0, query.request.load.download?.isPaced == false)
      }
      response.stream = TransportBody(
        reader: BodyReader(CopiedBody(reader: reader, filler: filler, trailers: response.trailerSlot)))
    } else {
      await filler.append(response.body)
      filler.noteEnd()
    }
    // A redirect is judged with its target, which may take hours. Only an entry that it would replace is worth that wait.
    if response.attachment == nil
      && (head.status >= 400 || (RedirectRule.isRedirect(head.status) && old == nil))
    {
      await filler.hear(isAccepted: true)
    } else {
      query.request.awaitVerdict(filler.hear)
    }
    return response
  }

  private func isWorthKeeping(_ response: TransportResponse, _ head: StoredHead, for query: CacheQuery)
    -> Bool
  {
    guard query.mayStore(head), !response.isTruncated, !response.hasUnprovenEnd, response.trailers.isEmpty
    else { return false }
    if head.isReusable(guessing: cache.guessesFreshness) { return true }
    // It could only stand in for a failure. A stream may never end, so it is copied only on request.
    return head.status < 400
      && (query.request.isDeliveredInMemory || query.wantsStale || head.control.staleIfError != nil)
  }

  /// Nil if the response cannot be stored after all, and then any that it replaces is gone too.
  private func makeFiller(
    for received: StoredHead, of query: CacheQuery, at place: CacheKey, from source: BodyOrigin,
    as fill: CacheFills.Fill
  )
    async -> CacheFiller?
  {
    var head = received
    head.variant = query.variant(by: head)
    // An answer that changes the jar, as a login does, would not do so again from the cache.
    var next = query.request
    next.takeStoredCookies(from: transportContext)
    let hasSameCookies = next.storedCookies == query.request.storedCookies
    guard query.mayStore(head), source.count <= cache.store.room.maxBytes, hasSameCookies,
      let draft = await cache.store.beginEntry(
        head, for: place, sentFor: query.request, in: transportContext, changeStamp: fill.changeStamp,
        share: source.share(of: cache.store.room))
    else {
      if hasSameCookies {
        if !source.isStored || !query.mayStore(head) { await remove(place, after: head, of: query) }
        fill.noteAnswer(canBeShared: false)
      }
      fill.end(.answered)
      return nil
    }
    fill.noteAnswer(
      canBeShared: head.outcome(for: CacheControl(nil), at: now, guessing: cache.guessesFreshness) != nil)
    let log = query.request.log(in: transportContext)
    return CacheFiller(draft, fill: fill, place: place, store: cache.store, isRefresh: source.isStored) {
      await self.warn(of: $0, in: log)
    }
  }

  /// An error status is the server's own verdict.
  private func remove(_ place: CacheKey, after head: StoredHead, of query: CacheQuery) async {
    guard head.status < 400 else { return await cache.store.remove(place) }
    query.request.awaitVerdict { [store = cache.store] in if $0 { await store.remove(place) } }
  }

  /// A full disk fails every write, so it is told once in ten minutes.
  private func warn(of error: any Error, in log: LogRoute) async {
    guard nextWarningTime.load(ordering: .relaxed) <= .now else { return }
    nextWarningTime.store(.now + 600 * .second, ordering: .relaxed)
    await UserCode.run { log.warn("a response was not cached: \(error)") }
  }
}
