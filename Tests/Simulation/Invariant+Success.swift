import Endpoint

/// When a load has no excuse for failing.
extension Run {
  func needlessFailure(of load: JudgedLoad) -> String? {
    let replicas = history.balancer == nil ? 0..<1 : 0..<History.replicaCount
    guard replicas.contains(where: { history.isUntroubled($0, until: load.end) }), !isInterrupted(load),
      !hasLostTokens(load), load.visits.allSatisfy({ canMoveOn(load, after: $0) })
    else { return nil }
    if load.plan.action == .endlessStream || load.plan.action == .events {
      let hasOpened = load.outcome.openTime != nil || !load.outcome.serverEvents.isEmpty
      return hasOpened || !isUnhindered(load) ? nil : "never opened"
    }
    guard load.plan.cancelAfter == nil, load.plan.total == History.ampleTime || isUnhindered(load) else {
      return nil
    }
    if let error = load.outcome.error { return "failed beside a healthy replica: \(error)" }
    if load.outcome.cache == .stale { return "got a stale answer beside a healthy replica" }
    return load.outcome.events.first.map { "posted \($0.kind) beside a healthy replica" }
      ?? needlessHold(of: load)
  }

  /// A document that this process has loaded must outlast an outage, unless it was written or replaced since.
  func lostAnswer(of load: JudgedLoad, among loads: [JudgedLoad]) -> String? {
    let isOutage =
      (load.outcome.error as? TransportError)?.kind == .notResponding
      || (load.outcome.error as? any ResponseFailure)?.statusCode == 503
    guard history.keepsLastGoodAnswer, isOutage, load.plan.action == .get, !isInterrupted(load),
      history.delay == 0 || load.plan.total == History.ampleTime
    else { return nil }
    // A cancellation at the very moment of the last failure ends the search for a stored answer.
    if let delay = load.plan.cancelAfter, abs(load.plan.time + delay - load.end) <= 0.001 { return nil }
    // An answer that cannot be stored ends the one that it replaces.
    if history.incidents.contains(where: { if case .lockFolder = $0.fault { true } else { false } }) {
      return nil
    }
    let related = loads.filter { $0.plan.document == load.plan.document && $0.plan.time <= load.end }
    guard !related.contains(where: { $0.isWrite || $0.isDownload || $0.plan.action == .getUncached }),
      let earlier = related.first(where: {
        $0.plan.action == .get && $0.plan.process == load.plan.process && $0.plan.tenant == load.plan.tenant
          && $0.document != nil && $0.end < load.plan.time
      })
    else { return nil }
    return "did not get the answer that load \(earlier.index) had"
  }

  /// With a rate limit for each replica, one replica's hold is no reason to wait.
  private func needlessHold(of load: JudgedLoad) -> String? {
    let pacer = history.position { if case .rateLimited(let rate, _) = $0 { rate >= 100 } else { false } }
    guard let pacer, let balancer = history.balancer, pacer < balancer, history.delay == 0,
      history.tokenLife == nil,
      load.visits.allSatisfy({ $0.trouble == nil }), !hasPacedDownloads, load.end - load.plan.time > 15,
      service.visits.allSatisfy({ $0.trouble == nil || $0.status == 429 })
    else { return nil }
    return "waited for a hold beside a healthy replica"
  }

  private var hasPacedDownloads: Bool {
    history.loads.contains { $0.action == .download(isPaced: true, onlyIfChanged: false) }
  }

  private func isInterrupted(_ load: JudgedLoad) -> Bool {
    history.shutdown.map { $0.time <= load.end + 0.001 } ?? false
  }

  /// Whether nothing that the user asked for could take a few seconds.
  private func isUnhindered(_ load: JudgedLoad) -> Bool {
    let isPaced = history.position { if case .rateLimited = $0 { true } else { false } } != nil
    return load.plan.total >= 4 && !isPaced && history.delay == 0
      && (history.connections == 128 || !hasPacedDownloads)
      && load.plan.action != .download(isPaced: true, onlyIfChanged: false)
      && service.visits.allSatisfy { $0.trouble == nil || $0.time > load.end }
  }

  /// Whether the token's own server failed, or two tokens in a row were revoked, or none could arrive alive.
  private func hasLostTokens(_ load: JudgedLoad) -> Bool {
    guard let life = history.tokenLife else { return false }
    let revocations = history.incidents.count {
      if case .revokeTokens = $0.fault { $0.time <= load.end } else { false }
    }
    return revocations > 1 || life < 3 * history.delay
      || service.visits.contains { $0.load == nil && $0.trouble != nil && $0.time <= load.end }
  }

  private func canMoveOn(_ load: JudgedLoad, after visit: Service.Visit) -> Bool {
    switch visit.trouble {
    case nil, .slow, .refusing, .badCertificate: true
    case .stalling, .resetting, .unavailable: load.plan.action != .post
    case .cutting: load.plan.action != .post && load.plan.action != .stream
    case .limiting, .cuttingCompressed, .corrupting, .maintenance: false
    }
  }
}
