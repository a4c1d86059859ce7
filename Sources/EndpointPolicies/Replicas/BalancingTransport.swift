import EndpointCore
import Foundation

extension HTTPTransport {
  /// This transport, spreading requests over the replicas of one service, and around those that fail.
  ///
  /// A request under any of the base URLs may go to any other. With a single URL, each address of its name is a
  /// replica. A request moves on after a failure only if `retrying` would repeat it. The replicas count as one origin
  /// for credentials and for the cache.
  ///
  /// With a single URL, the name is also looked up a second after a failure. While it has no answer, the last
  /// addresses serve. Behind a proxy there are no addresses to choose from.
  ///
  /// Open streams count as requests under way. A replica that has sent a 429 with `Retry-After` is avoided for that
  /// time. One that has rested is tried with a request that can move on, unless none comes for another cooldown. An
  /// error names the URL that you asked for, or the replica that failed last.
  ///
  /// ```swift
  /// let replicas = ["https://db-1.internal", "https://db-2.internal"].compactMap(URL.init(string:))
  /// let api = try EndpointClient(baseURL: "https://db-1.internal", transport: CurlTransport().balancing(across: replicas))
  /// ```
  ///
  /// - Parameters:
  ///   - replicas: The base URLs. Their paths may differ.
  ///   - policy: Which replica is preferred, and how long one that fails is left alone.
  ///   - clock: The clock for those times, for a test.
  /// - Returns: The decorated transport.
  public func balancing(
    across replicas: [URL], policy: BalancingPolicy = BalancingPolicy(), clock: (any Clock<Duration>)? = nil
  ) -> some HTTPTransport {
    BalancingTransport(base: self, urls: replicas, policy: policy, context: transportContext.using(clock))
  }
}

private final class BalancingTransport: BuiltInDecorator {
  let next: NextTransport
  private let set: Result<ReplicaSet, TransportError>
  private let addresses: ReplicaAddresses?
  private let health: ReplicaHealth

  init(base: any HTTPTransport, urls: [URL], policy: BalancingPolicy, context: TransportContext) {
    set = Result { () throws(TransportError) in try ReplicaSet(urls.map(\.absoluteString)) }
    let bases = (try? set.get())?.bases ?? []
    addresses =
      bases.count == 1
      ? ReplicaAddresses(of: bases[0].url.origin, interval: policy.lookupInterval, context: context) : nil
    health = ReplicaHealth(policy: policy, names: bases.map(\.name), context: context)
    var next = NextTransport(base)
    if case .success(let set) = set { next.context.replicas.append(set) }
    next.context.features.insert(.repeatsFailures)
    self.next = next
  }

  nonisolated(nonsending) func decorate(_ request: TransportRequest) async throws -> TransportResponse {
    let set = try set.get()
    guard let home = set.base(of: request.url), !request.isCacheOnly(in: transportContext) else {
      return try await next.send(request)
    }
    guard set.bases.count == 1 else {
      return try await send(request, among: nil) { request, name in
        guard name != home.name, let target = set.bases.first(where: { $0.name == name }) else { return }
        request.url = home.move(request.url, to: target)
      }
    }
    guard let names = try await addresses?.names(for: request) else { return try await next.send(request) }
    return try await send(request, among: names) { request, address in
      request.options.connection.connectTo = address
      request.load.replicaAddress = address
    }
  }

  private func send(
    _ asked: TransportRequest, among names: [String]?, aim: (inout TransportRequest, String) -> Void
  )
    async throws -> TransportResponse
  {
    var asked = asked
    let isSafe = asked.isSafeToRepeat(in: transportContext)
    var tried = health.triedBeforeRestart(by: asked)
    var isFailover = false
    var refusal: TransportResponse?
    var failure: TransportError?
    // A redirect to another replica may have come from the cache, which a later attempt passes by. So the replica
    // that seemed to give it gets one more try.
    var hasDetoured = false
    func noteDetour(to origin: Origin?, of request: TransportRequest) -> Bool {
      guard let origin, origin != request.origin, request.isMeant(for: origin) else { return false }
      if !exchange(&hasDetoured, with: true) { tried.removeLast() }
      return true
    }
    while let visit = health.begin(
      asked, among: names, avoiding: tried, canMove: isSafe, triesResting: refusal == nil)
    {
      asked.progress?.noteUnderWay(true, at: visit.mask)
      defer {
        asked.progress?.noteUnderWay(false, at: visit.mask)
        visit.end()
      }
      if exchange(&isFailover, with: true) {
        asked.countAnotherAttempt()
        transportContext.tally?.count(.failover)
      }
      tried.append(visit.name)
      var request = asked
      aim(&request, visit.name)
      request.addLeadingHook(visit)
      request.trace?.note("trying the replica \(visit.describe(for: request))")
      do {
        var response = try await next.send(request)
        let verdict = await visit.note(&response, to: request)
        let isDetoured =
          request.saysOutage(response) && noteDetour(to: response.redirectedURL?.origin, of: request)
        guard verdict == .failed(byTimeout: false) || isDetoured, isSafe else { return response }
        refusal = response
      } catch let error as TransportError where visit.restart.isDemanded(by: error) {
        tried.removeLast()
        isFailover = false
      } catch let error as TransportError where error.cause == .heldBack && !error.requestWasSent {
        failure = failure ?? error
      } catch let error as TransportError {
        if case .restart = error.cause {
          health.remember(tried.dropLast(), for: asked)
          throw error
        }
        let isReplicasFault =
          await visit.note(error, of: request) != .unknown
          || noteDetour(to: error.redirectedOrigin, of: request)
        failure = error
        if isReplicasFault { addresses?.lookUpSoon() }
        guard isReplicasFault, error.isTransient || error.kind == .tls || !error.requestWasSent else {
          throw error
        }
        guard error.timeout != .total, isSafe || !error.requestWasSent else { break }
      }
      guard asked.body?.canBeSent != false else { break }
    }
    if let refusal { return refusal }
    guard var failure else { throw TransportError.cancelled }
    if tried.count > 1 {
      failure.message = failure.message.adding(sentence: "\(tried.count) replicas were tried.")
    }
    throw health.markedAsOneReplica(failure)
  }
}
