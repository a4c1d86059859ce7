import EndpointCore

/// A `ReplicaTable` for many tasks, which tells the log what happens to it.
final class ReplicaHealth: Sendable {
  fileprivate let context: TransportContext
  fileprivate let table: Locked<ReplicaTable>

  init(policy: BalancingPolicy, names: [String], context: TransportContext) {
    var table = ReplicaTable(policy: policy)
    table.setNames(names)
    self.table = Locked(table)
    self.context = context
  }

  /// `names` replaces the list of replicas.
  func begin(
    _ request: TransportRequest, among names: [String]?, avoiding tried: [String], canMove: Bool,
    triesResting: Bool
  ) -> ReplicaVisit? {
    let now = context.time.now()
    let turn = table.withLock { table in
      if let names { table.setNames(names) }
      return table.begin(
        avoiding: tried, underWay: request.progress?.destinationsUnderWay ?? 0, canMove: canMove,
        triesResting: triesResting, at: now)
    }
    return turn.map { ReplicaVisit($0, of: request, avoiding: tried, in: self) }
  }

  /// A decorator above is about to start the request again.
  func remember(_ tried: [String], for request: TransportRequest) {
    _ = request.progress?.exchangeFailedDestinations(for: table.withLock { $0.mask(of: tried) })
  }

  func triedBeforeRestart(by request: TransportRequest) -> [String] {
    let mask = request.progress?.exchangeFailedDestinations(for: 0) ?? 0
    return mask == 0 ? [] : table.withLock { $0.names(in: mask) }
  }

  /// One replica's failure is no outage of the service while another is up.
  func markedAsOneReplica(_ failure: TransportError) -> TransportError {
    guard failure.isTransient, table.withLock({ $0.hasReplicaUp }) else { return failure }
    var excused = failure
    excused.cause = .oneReplica(TransportError.OtherReplicas { self.table.withLock { $0.hasReplicaUp } })
    return excused
  }
}

/// One request's stay at a replica. It counts as under way until it has ended, and so has a streamed body.
///
/// Unchecked because the table's lock guards `turn` and `userCount`.
final class ReplicaVisit: HopHook, @unchecked Sendable {
  let name: String
  let restart: Restart
  let mask: UInt64
  private let tried: [String]
  private var turn: ReplicaTable.Turn
  private var userCount: Int = 1
  private let health: ReplicaHealth

  fileprivate init(
    _ turn: ReplicaTable.Turn, of request: TransportRequest, avoiding tried: [String],
    in health: ReplicaHealth
  ) {
    name = turn.name
    mask = turn.mask
    restart = Restart(by: health, of: request, in: health.context)
    self.tried = tried
    self.turn = turn
    self.health = health
  }

  func end() {
    health.table.withLock { table in
      userCount -= 1
      if userCount == 0 { table.end(turn) }
    }
  }

  /// A redirect has chosen its own server.
  func check(_ hop: TransportRequest) throws {
    let now = health.context.time.now()
    guard !hop.isRedirected,
      health.table.withLock({ $0.shouldLeave(turn, avoiding: tried, at: now) })
    else { return }
    try restart.demand(of: hop, because: "the replica has failed or is held")
  }

  func didEnd(_ hop: TransportRequest, with outcome: Result<TransportResponse, any Error>) {
    guard case .success(let response) = outcome, let span = response.requestedHold,
      hop.load.earlierHops.allSatisfy({ $0.origin == hop.origin })
    else { return }
    let end = health.context.time.now() + span
    health.table.withLock { $0.hold(turn, until: end) }
  }

  /// A base's path may be secret.
  func describe(for request: TransportRequest) -> String {
    request.load.replicaAddress?.printable ?? request.url.origin.description
  }

  func note(_ response: inout TransportResponse, to request: TransportRequest) async -> ReplicaTable.Verdict {
    guard !response.isFromCacheAlone else { return .unknown }
    let isOwn = isOwn(response.redirectedURL?.origin, for: request)
    let isDown =
      isOwn && request.saysOutage(response)
    let verdict: ReplicaTable.Verdict = isDown ? .failed(byTimeout: false) : .answered
    if let change = judge(verdict) { await announce(change, of: request) }
    if isOwn, let reader = response.stream?.unreadReader {
      health.table.withLock { _ in userCount += 1 }
      reader.observeEnd { [self] ending in
        defer { end() }
        if case .failure(let error) = ending { _ = await note(error, of: request) }
      }
      let body = MappedBody(reader: reader, mapError: health.markedAsOneReplica)
      response.stream = TransportBody(reader: BodyReader(body))
    }
    return verdict
  }

  func note(_ error: TransportError, of request: TransportRequest) async -> ReplicaTable.Verdict {
    let isFault = error.isTransient || error.kind == .tls || error.kind == .blocked
    let isNews =
      isFault && error.cause == nil && !error.isOursToMend && isOwn(error.redirectedOrigin, for: request)
    let verdict: ReplicaTable.Verdict = isNews ? .failed(byTimeout: error.timeout != nil) : .unknown
    if let change = judge(verdict) { await announce(change, of: request) }
    return verdict
  }

  /// What happens after a redirect to another server is not the replica's doing.
  private func isOwn(_ lastOrigin: Origin?, for request: TransportRequest) -> Bool {
    lastOrigin ?? request.url.origin == request.url.origin
  }

  private func judge(_ verdict: ReplicaTable.Verdict) -> ReplicaTable.Change? {
    let now = health.context.time.now()
    return health.table.withLock { $0.judge(&turn, verdict, at: now) }
  }

  private func announce(_ change: ReplicaTable.Change, of request: TransportRequest) async {
    switch change {
    case .wentDown(let rest):
      health.context.tally?.count(.replicaOutage)
      await health.context.announce(
        "the replica \(describe(for: request)) has failed, and is left alone for \(rest.readableText)",
        about: request)
    case .cameBack:
      await health.context.announce("the replica \(describe(for: request)) answers again", about: request)
    }
  }
}

extension TransportError {
  /// Time that ran out while our own reader or source was awaited, or a `total` too short for a body that was coming.
  fileprivate var isOursToMend: Bool {
    (kind == .interrupted && timeout != nil) || (timeout == .total && metrics?.bytesReceived ?? 0 > 0)
  }
}

extension TransportRequest {
  func saysOutage(_ response: TransportResponse) -> Bool {
    (502...504).contains(response.statusCode) && !acceptedStatuses.contains(response.statusCode)
  }
}
