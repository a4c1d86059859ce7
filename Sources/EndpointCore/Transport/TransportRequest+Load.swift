/// What a task is doing for a load, where user code stands between that load and the requests that it leads to.
package enum LoadScope: Sendable {
  /// A user's decorator is working on this request.
  case decorating(TransportRequest, engine: AttemptRegister?)
  /// A source is fetching a credential that loads with these pacers wait for.
  case fetchingCredential(pacers: [any HopPacer])

  @TaskLocal package static var current: LoadScope?
}

extension TransportRequest {
  /// Makes it the first request of a new load, also if it was part of one before.
  mutating func startLoad(in transport: TransportContext, watchedBy watch: DeadlineWatch? = nil) {
    adopt(transport)
    let isForCredential = if case .fetchingCredential = LoadScope.current { true } else { false }
    if isForCredential { markAsCredentialFetch() }
    load.progress = LoadProgress(firstAttempt: attempt, goesFirst: isForCredential)
    load.clock.startLoad(at: load.clock.now, watchedBy: watch)
  }

  /// A second fetch at the same time could revoke what the first gives, so decorators must be able to tell.
  package mutating func markAsCredentialFetch() { tags["fetchesCredential"] = "true" }

  /// What each of our transports does first. Returns false if the request belongs to no load that is running.
  @usableFromInline @inline(never) package mutating func joinLoad(in transport: TransportContext) -> Bool {
    if progress?.isRunning != true {
      guard case .decorating(let original, let engine) = LoadScope.current,
        original.progress?.isRunning == true,
        engine == nil || engine === transport.attempts
      else { return false }
      takeLoad(of: original)
    }
    adopt(transport)
    if let token = load.boundToken, !isMeant(for: token.origin), headers["Authorization"] == token.header {
      headers["Authorization"] = nil
    }
    startClock(in: transport)
    startTrace(in: transport)
    return true
  }

  /// A request that a decorator has made from the public fields. What the decorator set on it still holds.
  private mutating func takeLoad(of original: TransportRequest) {
    let own = (load: load, total: options.total)
    // Otherwise it is a request of the decorator's own, which reads its body from memory.
    let standsForOriginal =
      progress == nil && method == original.method && url.path == original.url.path
      && headers["Range"] == original.headers["Range"]
    options = options.merged(over: original.load.clientOptions)
    options.timeouts.total = original.options.total
    load = original.load
    if standsForOriginal {
      (delivery, acceptedStatuses, acceptedTypes) = (
        original.delivery, original.acceptedStatuses, original.acceptedTypes
      )
    } else {
      load.download = nil
    }
    if let total = own.total { options.timeouts.total = total }
    if let chosen = own.load.clock.deadline { deadline = chosen }
    // What signs and checks the original is not for another origin. Nor are those of a load that has ended for this one.
    if !original.isMeant(for: origin) { load.hooks = original.load.hooks.pacersAlone }
    if own.load.progress == nil { load.hooks.append(contentsOf: own.load.hooks) }
    tags.merge(own.load.tags) { $1 }
    attempt = max(attempt, original.attempt)
    if original.hasCrossedOrigins && origin == original.origin { hasCrossedOrigins = true }
  }
}

extension HTTPTransport {
  /// Runs a whole load for a request that came without a controller.
  @usableFromInline @inline(never) package func sendAsLoad(_ request: TransportRequest) async throws
    -> TransportResponse
  {
    var request = request
    request.startLoad(in: transportContext)
    if case .fetchingCredential(let pacers) = LoadScope.current {
      for pacer in pacers { request.addHook(pacer) }
    }
    defer { request.progress?.end() }
    do {
      let response = try await send(request)
      await request.progress?.takeVerdict()?.accept(response)
      return response
    } catch {
      await request.progress?.takeVerdict()?.give(isAccepted: false)
      throw request.progress?.finalError(error) ?? error
    }
  }
}
