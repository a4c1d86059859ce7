import TestSupport

extension History {
  /// Each seed also leaves most kinds of load and fault out, as rare pairs meet more often among few kinds.
  public init(seed: UInt64) {
    var random = SeededRandom(seed: seed)
    self.seed = seed
    layers = Self.chooseLayers(&random)
    cache = random.pick([.none, .memory, .memory, .folder, .folder])
    keepsLastGoodAnswer = cache != .none && random.int(0..<3) > 0
    maxAge = random.pick([0, 0, 2, 60])
    connections = random.pick([1, 2, 128])
    let span = random.pick([2, 10, 40])
    chooseLoads(within: span, &random)
    chooseIncidents(within: span, &random)
    // These come last, so that the seeds which tests name keep the rest of their histories.
    connectionsPerDownload = random.pick([1, 4])
    if random.int(0..<3) == 0 {
      let lowest = layers.first == .recording ? 1 : 0
      layers.insert(
        .hedging(after: random.pick([0.002, 0.03, 1])), at: random.int(lowest..<(layers.count + 1)))
    }
  }

  /// Any order.
  private static func chooseLayers(_ random: inout SeededRandom) -> [Layer] {
    let rate: Double = random.pick([2, 10, 100])
    // A token must outlive its own request's turn, a redirect's and the next hop's.
    let life: Double = random.pick([rate < 10 ? 5 : 1, 5, 3600])
    let credentials: Layer =
      random.int(0..<4) == 0 ? .signing : .authorizing(tokenLife: life)
    let features: [Layer] = [
      .retrying(maxAttempts: random.pick([2, 3, 5])),
      .rateLimited(perSecond: rate, burst: random.pick([1, 3])),
      .balancing(inOrder: random.pick([true, false])), credentials,
    ]
    let others: [Layer] = [.observing, .rebuilding, .delaying(seconds: random.pick([0.05, 2]))]
    let chosen =
      features.filter { _ in random.int(0..<5) < 3 } + others.filter { _ in random.int(0..<5) == 0 }
    return (random.int(0..<10) == 0 ? [.recording] : []) + chosen.shuffled(using: &random)
  }

  private mutating func chooseLoads(within span: Int, _ random: inout SeededRandom) {
    let kinds: [Action] = [
      .get, .get, .get, .getUncached, .put, .post, .stream, .getByLink, .getElsewhere, .events,
      .endlessStream,
      .download(isPaced: false, onlyIfChanged: false), .download(isPaced: false, onlyIfChanged: true),
      .download(isPaced: true, onlyIfChanged: false),
    ]
    let actions = (0..<random.int(1..<5)).map { _ in random.pick(kinds) }
    let (documents, tenants, processes) = (
      random.pick([[0], [1], [0, 1]]), random.pick([1, 1, 2]), random.pick([1, 1, 2])
    )
    let totals = random.pick([[Self.ampleTime], [Self.ampleTime], [Self.ampleTime, 1, 4]])
    let cancels = random.int(0..<4) == 0
    for _ in 0..<random.int(2..<9) {
      let time = random.time(below: span)
      for _ in 0..<random.pick([1, 1, 1, 1, 2, 3, 12]) {
        var load = Load(
          time: time, action: random.pick(actions), document: random.pick(documents),
          tenant: random.int(0..<tenants),
          process: random.int(0..<processes), total: random.pick(totals))
        if load.action == .events || load.action == .endlessStream {
          load.cancelAfter = 8
        } else if cancels && random.int(0..<4) == 0 {
          load.cancelAfter = random.time(below: 2) / 4
        }
        loads.append(load)
      }
    }
  }

  private mutating func chooseIncidents(within span: Int, _ random: inout SeededRandom) {
    let kinds: [Trouble] = [
      .refusing, .refusing, .badCertificate, .stalling, .resetting, .slow, .unavailable, .cutting, .cutting,
      .limiting(retryAfter: 2), .limiting(retryAfter: 20), .cuttingCompressed, .corrupting, .maintenance,
    ]
    let troubles = (0..<random.int(1..<4)).map { _ in random.pick(kinds) }
    for _ in 0..<random.int(0..<8) {
      // Many faults matter only just as a load begins.
      let time = random.pick([random.time(below: span), max(0, random.pick(loads).time - 0.001)])
      let lasting = random.pick([0.03, 0.5, 4, 60])
      let fault: Fault =
        switch random.int(0..<40) {
        case 0: .shutDown(gracePeriod: random.pick([0, 1]))
        case 1, 2: .revokeTokens
        case 3, 4: .idleConnectionsFillBudget(lasting: lasting)
        case 5: .lockFolder(lasting: lasting)
        case 6..<15: .newVersion(document: random.pick(loads).document)
        default:
          .trouble(
            random.pick(troubles), replicas: random.pick([[0], [0], [1], [0, 1], [0, 1, 2], [0, 1, 2]]),
            lasting: lasting)
        }
      if case .shutDown = fault, shutdown != nil { continue }
      incidents.append(Incident(time: time, fault: fault))
    }
  }

  /// Histories with one thing less.
  var simplifications: [History] {
    func changed(_ change: (inout History) -> Void) -> History {
      var copy = self
      change(&copy)
      return copy
    }
    var simpler = loads.indices.map { index in changed { $0.loads.remove(at: index) } }
    simpler += incidents.indices.map { index in changed { $0.incidents.remove(at: index) } }
    simpler += layers.indices.map { index in changed { $0.layers.remove(at: index) } }
    if keepsLastGoodAnswer { simpler.append(changed { $0.keepsLastGoodAnswer = false }) }
    if cache != .none && !keepsLastGoodAnswer { simpler.append(changed { $0.cache = .none }) }
    if connections != 128 { simpler.append(changed { $0.connections = 128 }) }
    if connectionsPerDownload > 1 { simpler.append(changed { $0.connectionsPerDownload = 1 }) }
    return simpler
  }
}

extension SeededRandom {
  fileprivate mutating func time(below seconds: Int) -> Double { Double(int(0..<seconds * 1000)) / 1000 }
}
