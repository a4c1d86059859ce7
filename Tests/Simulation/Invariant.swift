import Endpoint
import TestSupport

/// What must hold after every history. Each is judged from what the servers saw and the callers got.
public enum Invariant: String, CaseIterable, Sendable {
  /// A POST was acted on at most once. If `requestWasSent` is false, no server saw the request.
  case atMostOnce
  /// A success is one whole version of the resource that was asked for, as served to that caller.
  case wholeVersion
  /// No load or file goes back to a version older than one that this client has written or completed.
  case noGoingBack
  /// Each load ended by its `total`, its cancellation or the shutdown.
  case endsInTime
  /// Attempts, rates and holds were kept.
  case limitsKept
  /// A credential reached only its origin, and no log, error or recording has it.
  case secretsKept
  /// With a healthy replica and time enough, a load succeeded and posted no event. So did one with a last good answer.
  case succeeds
  /// At rest, no task, timer, descriptor, lock or draft is left.
  case nothingLeft
}

/// A load, with all that is known of it.
struct JudgedLoad {
  let index: Int
  let plan: History.Load
  let outcome: Client.Outcome
  let visits: [Service.Visit]

  var end: Double { outcome.endTime ?? .infinity }
  var document: Document? { outcome.body.flatMap(Document.init) }
  var isWrite: Bool { plan.action == .put || plan.action == .post }
  var isDownload: Bool { if case .download = plan.action { true } else { false } }
}

extension Run {
  var loads: [JudgedLoad] {
    history.loads.indices.map { index in
      JudgedLoad(
        index: index, plan: history.loads[index], outcome: outcomes[index],
        visits: service.visits.filter { $0.load == index })
    }
  }

  /// How the invariant was broken, if it was.
  func breach(of invariant: Invariant, by loads: [JudgedLoad]) -> String? {
    func first(_ check: (JudgedLoad) -> String?) -> String? {
      loads.compactMap { load in check(load).map { "load \(load.index) \($0)" } }.first
    }
    switch invariant {
    case .atMostOnce: return first(repeated)
    case .wholeVersion: return first(wrongResult) ?? brokenFile
    case .noGoingBack: return wentBack(loads)
    case .endsInTime: return first(late)
    case .limitsKept: return first(tooManyAttempts) ?? brokenRateLimit ?? needlessHedge(among: loads)
    case .secretsKept: return leak
    case .succeeds: return first { needlessFailure(of: $0) ?? lostAnswer(of: $0, among: loads) }
    case .nothingLeft: return leftovers.isEmpty ? nil : "left: " + leftovers.joined(separator: ", ")
    }
  }

  private func repeated(_ load: JudgedLoad) -> String? {
    if load.plan.action == .post && load.visits.count(where: { $0.written != nil }) > 1 {
      return "was acted on twice"
    }
    // Each connection of an event stream is a load of its own.
    guard load.plan.action != .events, (load.outcome.error as? TransportError)?.requestWasSent == false,
      load.visits.contains(where: \.hasArrived)
    else { return nil }
    return "claims that it was not sent"
  }

  private func wrongResult(_ load: JudgedLoad) -> String? {
    let events = load.outcome.serverEvents
    if Set(events).count < events.count { return "got an event twice" }
    if load.isWrite && load.outcome.error == nil && !load.visits.contains(where: { $0.written != nil }) {
      return "succeeded, and no server acted on it"
    }
    guard load.outcome.body != nil else { return nil }
    guard let document = load.document else { return "got a broken body" }
    // The tenant's header stays behind on the way to another origin.
    let tenant = load.plan.action == .getElsewhere ? 0 : load.plan.tenant
    return document.number == load.plan.document && document.tenant == tenant ? nil : "got \(document)"
  }

  private var brokenFile: String? {
    files.filter { $0.key.hasPrefix("file-") && Document(whole: $0.value) == nil }.keys.min().map {
      "\($0) is broken"
    }
  }

  /// Of two answers that were under way together, the older may have come last, and then it is the one that counts.
  private func wentBack(_ loads: [JudgedLoad]) -> String? {
    func isSameEntry(_ one: JudgedLoad, _ other: JudgedLoad) -> Bool {
      one.plan.document == other.plan.document && one.plan.tenant == other.plan.tenant
        && (one.plan.document != 1 || one.isDownload == other.isDownload)
    }
    let reads = loads.compactMap { load in
      load.plan.action == .getElsewhere ? nil : load.document.map { (load: load, version: $0.version) }
    }
    for (load, version) in reads {
      for write in loads
      where write.plan.process == load.plan.process && write.plan.document == load.plan.document
        && write.end < load.plan.time
      {
        guard let written = write.visits.compactMap(\.written).max(), written > version else { continue }
        return "load \(load.index) got version \(version), after load \(write.index) had written \(written)"
      }
      for (earlier, newer) in reads
      where newer > version && earlier.plan.process == load.plan.process && earlier.end < load.plan.time
        && isSameEntry(earlier, load)
      {
        let wasOvertaken = reads.contains {
          $0.version <= version && isSameEntry($0.load, load) && $0.load.end >= earlier.plan.time
            && $0.load.visits.contains { $0.time < earlier.end }
        }
        if !wasOvertaken {
          return "load \(load.index) got version \(version), after load \(earlier.index) had got \(newer)"
        }
      }
    }
    return nil
  }

  private func late(_ load: JudgedLoad) -> String? {
    let limits: KeyValuePairs<String, Double?> = [
      "its total": load.plan.action == .events ? nil : load.plan.time + load.plan.total,
      "its cancellation": load.plan.cancelAfter.map { load.plan.time + $0 },
      // A user's decorator need not listen for the shutdown.
      "the shutdown": history.shutdown.map {
        max($0.time + $0.gracePeriod, load.plan.time) + 2 * history.delay
      },
    ]
    return limits.first { load.end > ($0.value ?? .infinity) + 0.11 }.map { "outlasted \($0.key)" }
  }

  /// Each replica may be tried that often, and one more after a stored redirect. A refused token and a download's second request cost no attempt.
  private func tooManyAttempts(_ load: JudgedLoad) -> String? {
    guard load.plan.action != .events else { return nil }
    let failures = zip(load.visits, load.visits.dropFirst().map(Optional.some) + [nil]).filter {
      visit, next in
      let isRangeOfNoUse =
        visit.request.headers["Range"] != nil
        && (visit.wasLeft || next?.request.headers.contains(name: "Range") == false)
      // Wrong bytes show only once all ranges have come.
      let isUnnoticed =
        visit.trouble == .corrupting && visit.status == 206 && history.connectionsPerDownload > 1
      return visit.trouble != nil && visit.trouble != .slow && visit.status != 401 && !isRangeOfNoUse
        && !isUnnoticed
    }
    // Each of a download's connections may fail once, and so may the one that it then falls back on.
    let each =
      load.isDownload
      ? (history.connectionsPerDownload > 1 ? history.connectionsPerDownload + 2 : 1)
      : history.isHedged ? 2 : 1
    let allowed =
      history.maxAttempts * each
      * (history.balancer == nil ? 1 : History.replicaCount + (load.plan.action == .getByLink ? 1 : 0))
    return failures.count > allowed ? "made \(failures.count) attempts, of \(allowed)" : nil
  }

  private func needlessHedge(among loads: [JudgedLoad]) -> String? {
    let hedges = service.visits.filter { $0.request.tags["hedge"] != nil }
    return hedges.compactMap(\.load).first { loads[$0].isDownload || history.loads[$0].action == .post }.map {
      "load \($0) was hedged"
    }
  }

  private var brokenRateLimit: String? {
    for case (let position, .rateLimited(let rate, let burst)) in history.layers.enumerated() {
      let isShared = history.balancer.map { $0 < position } ?? false
      let paced = service.visits.filter { $0.replica != nil }
      let lines = Dictionary(grouping: paced) { $0.process * 10 + (isShared ? 0 : $0.replica ?? 0) }
      for (_, visits) in lines.sorted(by: { $0.key < $1.key }) {
        for (first, start) in visits.enumerated() {
          for (extra, visit) in visits[first...].enumerated() {
            if Double(extra + 1) > Double(burst) + (visit.time - start.time + 0.006) * rate {
              return "\(extra + 1) requests came from \(start.time) to \(visit.time)"
            }
          }
          guard case .limiting(let seconds) = start.trouble, let heard = start.answerTime else { continue }
          // A request that was connecting by then could not be stopped.
          if let early = visits.first(where: {
            $0.time > heard + 0.0009 && $0.time < heard + Double(seconds)
              && !wasUnderWay($0, at: heard, beside: start)
          }) {
            return "a request came at \(early.time), during the hold from \(heard)"
          }
        }
      }
    }
    return nil
  }

  /// Whether it left at the very moment of the 429, on another connection.
  private func wasUnderWay(_ visit: Service.Visit, at time: Double, beside refused: Service.Visit) -> Bool {
    let hasOneConnection =
      history.connections == 1 && visit.replica == refused.replica && visit.request.isDeliveredInMemory
      && refused.request.isDeliveredInMemory
    return visit.time < time + 0.0011 && !hasOneConnection
  }

  private var leak: String? {
    if let visit = service.visits.first(where: { visit in
      visit.replica == nil
        && visit.request.headers.contains {
          $0.value.contains(Service.secretMark) || $0.name == "Authorization"
        }
    }) {
      return "the other origin got a credential at \(visit.time)"
    }
    let texts =
      logLines + outcomes.flatMap { [$0.error.map { "\($0)" } ?? ""] + $0.events.map(\.description) }
      + files.filter { $0.key.hasPrefix("recording-") }.values.map(\.text)
    return texts.contains { $0.utf8.firstRange(of: Service.secretMark.utf8) != nil }
      ? "a log, an error or a recording has a secret" : nil
  }
}
